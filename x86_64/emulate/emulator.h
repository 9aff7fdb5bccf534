/* Cores with the Intel PT of a Skylake. */
#pragma once

#include "common/emulate/emulator.h"

extern const struct ht_emulator ht_pt_emulator;
