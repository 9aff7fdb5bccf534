/* A segment is a piece of one stream that starts at a sync point and decodes on its own. Where
 * segments are cut depends on the input alone. About 64 KiB of trace is a good size. */
#pragma once

#include "common/flow/flow.h"

/* An architecture's segment starts with this. */
struct ht_segment {
    uint32_t stream;
    int32_t cpu;
    /* Whose trace it is until the engine says otherwise. */
    struct ht_thread thread;
    /* The thread follows from `cpu`, the time and the switch records. */
    bool follows_switches;
    /* The tuned engine is worth trying. */
    bool tunable;
    /* Where `owner` is not 0, code comes from this space whatever the thread. */
    struct ht_space bare_space;
    /* The time at which the history is consulted until the engine gives one in nanoseconds. */
    uint64_t sideband_time;
    /* Nothing in it, or in any later segment of its source, is older; 0 in untimed trace. */
    uint64_t not_before;
    /* Nothing in it is newer; UINT64_MAX where that is unknown. */
    uint64_t not_after;
    /* The input bytes that it accounts for, to show progress. */
    uint64_t input_bytes;
};

struct ht_time_range {
    uint64_t first;
    uint64_t last; /* inclusive */
};
