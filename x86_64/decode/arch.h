/* Decoding Intel PT. */
#pragma once

#include "common/capture/arch.h"

extern const struct ht_decode_arch ht_x86_64_decode;
