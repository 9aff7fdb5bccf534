/* Trace time: timestamps, and between two of them the share of the cycles that has passed. */
#pragma once

#include "arm64/decode/trace.h"

struct ht_arm_clock {
    const struct ht_arm_trace *trace;
    struct ht_walker *walker;
    uint64_t end_time; /* of the chunk */
    uint64_t ticks;    /* which the next timestamp is compressed against */
    uint64_t time;     /* of the last timestamp */
    /* From there to the next one; `span` is 0 where that is unknown. */
    uint64_t span;
    uint64_t span_cycles;
    int64_t cycles; /* so far */
    /* The walker's deadline, and the same as a timestamp. */
    uint64_t deadline;
    uint64_t due;
};

/* A time from ht_arm_trace_time. */
void ht_clock_set(struct ht_arm_clock *clock, uint64_t time);
void ht_clock_timestamp(struct ht_arm_clock *clock, uint64_t ticks);
/* After a timestamp: the next one reads `ticks`, and comes `cycles` later. The first `early` cycles
 * of the next count passed before this timestamp. */
void ht_clock_foresee(struct ht_arm_clock *clock, uint64_t ticks, uint64_t cycles, uint32_t early);
void ht_clock_cycles(struct ht_arm_clock *clock, uint64_t cycles);

/* Timestamps below this can go unreported until the thread changes. */
uint64_t ht_clock_due(struct ht_arm_clock *clock);
