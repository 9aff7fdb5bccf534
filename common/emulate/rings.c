#include "common/emulate/rings.h"

#include "common/perfdata/put.h"

static uint32_t ring_of(const struct ht_plan *plan, int cpu)
{
    return plan->per_cpu ? (uint32_t)cpu : 0;
}

uint64_t ht_emulated_id(const struct ht_plan *plan, size_t event, int cpu)
{
    return 1 + event * HT_EMULATED_CPU_LIMIT + ring_of(plan, cpu);
}

void ht_emulated_rings_start(struct ht_emulated_rings *rings, const struct ht_origin *origin)
{
    struct ht_emulated_ring *ring = &rings->rings[ring_of(rings->plan, origin->cpu)];

    if (!ring->started)
        ht_write_itrace_start(rings->writer, origin);
    ring->started = true;
}

/* Writes the bytes that end at the ring's head. */
static void write_latest(struct ht_emulated_rings *rings, const struct ht_origin *origin,
                         uint64_t counter, struct ht_bytes bytes, uint64_t flags)
{
    const uint32_t index = ring_of(rings->plan, origin->cpu);
    const uint64_t head = rings->rings[index].head;
    const struct ht_auxtrace trace = {
        .parts = {bytes},
        .offset = head - bytes.size,
        .reference = counter,
        .ring = index,
        .tid = rings->workload,
        .cpu = rings->plan->per_cpu ? origin->cpu : -1,
    };

    ht_writer_auxtrace(rings->writer, &trace);
    ht_write_aux(rings->writer, origin, flags & PERF_AUX_FLAG_OVERWRITE ? head : trace.offset,
                 bytes.size, flags);
}

static void keep_at_most(const struct ht_emulated_rings *rings, struct ht_emulated_ring *ring)
{
    const struct ht_plan *plan = rings->plan;
    const size_t wanted = HT_MIN(plan->options->snapshot_size ?: plan->aux_size, plan->aux_size);
    const size_t size = wanted - wanted % rings->emulator->alignment;

    if (arrlenu(ring->kept) > size) {
        const size_t overwritten = arrlenu(ring->kept) - size;

        arrdeln(ring->kept, 0, overwritten);
    }
}

void ht_emulated_rings_add(struct ht_emulated_rings *rings, const struct ht_origin *origin,
                           uint64_t counter, struct ht_drained trace)
{
    struct ht_emulated_ring *ring = &rings->rings[ring_of(rings->plan, origin->cpu)];

    if (!trace.bytes.size)
        return;
    rings->drained += trace.bytes.size;
    ring->head += trace.bytes.size;
    if (!rings->plan->aux_overwrites) {
        write_latest(rings, origin, counter, trace.bytes,
                     trace.truncated ? PERF_AUX_FLAG_TRUNCATED : 0);
        return;
    }
    ring->origin = *origin;
    ht_put(&ring->kept, trace.bytes.data, trace.bytes.size);
    if (arrlenu(ring->kept) > 2 * rings->plan->aux_size)
        keep_at_most(rings, ring);
}

void ht_emulated_rings_snapshot(struct ht_emulated_rings *rings, uint64_t counter)
{
    for (size_t i = 0; i < HT_LENGTH(rings->rings); i++) {
        struct ht_emulated_ring *ring = &rings->rings[i];

        keep_at_most(rings, ring);
        ring->origin.time = HT_MAX(ring->origin.time, rings->round_time);
        if (arrlenu(ring->kept))
            write_latest(rings, &ring->origin, counter, ht_bytes_of(ring->kept),
                         PERF_AUX_FLAG_OVERWRITE);
        ht_put_reset(ring->kept);
    }
}

void ht_emulated_rings_release(struct ht_emulated_rings *rings)
{
    for (size_t i = 0; i < HT_LENGTH(rings->rings); i++)
        arrfree(rings->rings[i].kept);
}
