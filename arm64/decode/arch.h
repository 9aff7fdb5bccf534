/* Decoding of Arm CoreSight trace. */
#pragma once

#include "common/capture/arch.h"

extern const struct ht_decode_arch ht_arm64_decode;
