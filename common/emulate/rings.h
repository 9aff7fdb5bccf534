/* The AUX rings of an emulated recording. They never overflow: trace is written as it is drained,
 * or else its latest part is kept for a snapshot. */
#pragma once

#include "common/emulate/emulator.h"
#include "common/perfdata/write/records.h"

struct ht_emulated_ring {
    uint64_t head;
    bool started;
    uint8_t *kept;           /* a vector of what has come since the last snapshot */
    struct ht_origin origin; /* of the latest of that */
};

struct ht_emulated_rings {
    const struct ht_emulator *emulator;
    const struct ht_plan *plan;
    struct ht_writer *writer;
    int32_t workload;
    uint64_t round_time; /* nanoseconds; no later record may be older */
    uint64_t drained;    /* bytes, in all */
    struct ht_emulated_ring rings[HT_EMULATED_CPU_LIMIT];
};

/* The ID of an event's instance on a CPU. */
uint64_t ht_emulated_id(const struct ht_plan *plan, size_t event, int cpu);

/* Says that trace is about to come from the origin's thread and CPU. */
void ht_emulated_rings_start(struct ht_emulated_rings *rings, const struct ht_origin *origin);
/* `counter` is the trace's clock now. */
void ht_emulated_rings_add(struct ht_emulated_rings *rings, const struct ht_origin *origin,
                           uint64_t counter, struct ht_drained trace);
void ht_emulated_rings_snapshot(struct ht_emulated_rings *rings, uint64_t counter);
void ht_emulated_rings_release(struct ht_emulated_rings *rings);
