/* The architectures that decode and libhwtrace know. Each list ends with NULL. */
#pragma once

#include "common/capture/arch.h"

extern const struct ht_decode_arch *const known_architectures[];
extern const struct ht_abi *const known_abis[];
