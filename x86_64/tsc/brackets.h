/* Kernel events whose time is known to lie between two readings of the TSC. Each is a page fault.
 */
#pragma once

#include <time.h>

#include "common/base/error.h"
#include "common/time/pairs.h"

enum {
    HT_BRACKETS = 200
};

struct ht_bracket {
    uint64_t before; /* the TSC */
    uint64_t after;
    uint64_t time; /* as the kernel stamped it; 0 where it did not */
};

/* Takes half a second. With `pairs` NULL the events are on perf's own clock. Otherwise they are on
 * CLOCK_MONOTONIC_RAW, and that vector receives readings of both clocks from before, among and
 * after them. */
bool ht_brackets_take(uint64_t (*read_counter)(void), struct ht_bracket brackets[HT_BRACKETS],
                      struct ht_time_pair **pairs, struct ht_error *err);
