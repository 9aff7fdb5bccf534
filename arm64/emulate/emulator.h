/* Cortex-A53s, whose ETMs share a funnel to an ETF and an ETR. */
#pragma once

#include "common/emulate/emulator.h"

extern const struct ht_emulator ht_etm_emulator;
