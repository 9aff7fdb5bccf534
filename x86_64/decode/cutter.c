#include "x86_64/decode/cutter.h"

#include "common/base/containers.h"
#include "x86_64/decode/reader.h"
#include "x86_64/decode/stretch.h"

enum {
    GRID = 64 << 10,
    /* Twice the longest psb_period. Beyond that the bytes are not trace. */
    LONGEST_SEGMENT = 128 << 20,
    LOOKAHEAD = 1024, /* holds any PSB+, with its padding and the packets after it */
    /* How far the trace's time may run past that of the record that reports it. */
    CLOCK_SLACK_NS = 10 * 1000 * 1000,
};

struct cutter {
    const struct ht_pt_trace *trace;
    uint32_t source;
    struct ht_time_range wanted;
    struct ht_pt_stretch stretch;
    bool in_stretch;
    uint64_t offset; /* of the next segment in the stretch */
    uint64_t time;   /* at that offset; it never falls */
    uint64_t passed_bytes;
};

void *ht_pt_cutter_create(struct ht_trace *base, size_t source, struct ht_time_range wanted)
{
    const struct ht_pt_trace *trace = (const struct ht_pt_trace *)base;
    struct cutter *cutter = HT_NEW(struct cutter);

    *cutter =
        (struct cutter){trace, (uint32_t)source, wanted, .stretch.ring = &trace->rings[source]};
    return cutter;
}

void ht_pt_cutter_destroy(void *context)
{
    struct cutter *cutter = context;

    ht_pt_stretch_auto(&cutter->stretch);
    free(cutter);
}

void ht_pt_segment_free(struct ht_segment *segment)
{
    free(((struct ht_pt_segment *)segment)->copy);
    free(segment);
}

static uint64_t near_tsc(const struct ht_pt_trace *trace, const struct ht_aux_chunk *chunk)
{
    if (trace->in_nanoseconds && chunk->end_time != UINT64_MAX && chunk->end_time)
        return ht_pt_tsc_at(trace, chunk->end_time);
    return chunk->reference;
}

static uint64_t latest_time(const struct cutter *cutter, uint64_t offset)
{
    const uint64_t reported = ht_pt_stretch_chunk(&cutter->stretch, offset)->end_time;

    return cutter->trace->in_nanoseconds && reported < UINT64_MAX - CLOCK_SLACK_NS
               ? reported + CLOCK_SLACK_NS
               : UINT64_MAX;
}

/* The time in the PSB+ at `offset`, or 0 where it has none that can be true. */
static uint64_t time_at(const struct cutter *cutter, uint64_t offset)
{
    const struct ht_aux_chunk *chunk = ht_pt_stretch_chunk(&cutter->stretch, offset);
    HT_AUTO_FREE void *copy = NULL;
    const struct ht_bytes bytes = ht_pt_stretch_bytes(&cutter->stretch, offset, LOOKAHEAD, &copy);
    struct ht_pt_reader reader = {
        .parser = {bytes.data, bytes.data + bytes.size, 0},
        .clock = {.near = near_tsc(cutter->trace, chunk), .ceiling = UINT64_MAX},
    };
    struct ht_pt_item item;

    ht_pt_read(&reader, &item);
    if (item.kind != HT_PT_ITEM_SYNC || !reader.clock.last_tsc)
        return 0;

    const uint64_t time = ht_pt_time_of(cutter->trace, reader.clock.last_tsc);
    return time <= latest_time(cutter, offset) ? time : 0;
}

static uint64_t psb_from(const struct cutter *cutter, uint64_t offset)
{
    const struct ht_pt_stretch *stretch = &cutter->stretch;

    return ht_pt_stretch_find_psb(stretch, offset, HT_MIN(stretch->size, offset + LONGEST_SEGMENT));
}

static bool is_too_early(const struct cutter *cutter, uint64_t offset)
{
    const uint64_t time = time_at(cutter, psb_from(cutter, offset));

    return time && time < cutter->wanted.first;
}

/* Starts at the last cut that is older than the wanted time. */
static void enter_stretch(struct cutter *cutter)
{
    const size_t cuts = cutter->wanted.first ? cutter->stretch.size / GRID : 0;
    const size_t passed = HT_PARTITION_POINT(i, cuts, is_too_early(cutter, (i + 1) * GRID));
    const uint64_t psb = psb_from(cutter, passed * GRID);
    const uint64_t time = time_at(cutter, psb);

    cutter->in_stretch = true;
    cutter->offset = passed ? psb : 0;
    cutter->passed_bytes = cutter->offset;
    cutter->time = HT_MAX(cutter->time, time);
}

static bool ends_in_loss(const struct ht_aux_chunk *chunk)
{
    return chunk->cut_short || chunk->flags & PERF_AUX_FLAG_TRUNCATED;
}

static void describe(const struct cutter *cutter, uint64_t end, struct ht_pt_segment *segment)
{
    const struct ht_pt_trace *trace = cutter->trace;
    const struct ht_pt_stretch *stretch = &cutter->stretch;
    const struct ht_aux_ring *ring = stretch->ring;
    const struct ht_aux_chunk *first = &ring->chunks[stretch->first_chunk];
    const struct ht_aux_chunk *chunk = ht_pt_stretch_chunk(stretch, cutter->offset);
    const bool on_sideband_clock = trace->in_nanoseconds && cutter->time;

    segment->base = (struct ht_segment){
        .stream = cutter->source,
        .cpu = ring->cpu,
        .thread = chunk->thread,
        .follows_switches = ring->cpu != HT_UNKNOWN_ID && on_sideband_clock,
        .tunable = true,
        .bare_space = trace->capture->facts ? (struct ht_space){0} : trace->capture->given_space,
        .sideband_time = on_sideband_clock ? cutter->time : chunk->sideband_time,
        .not_before = cutter->time,
        .not_after = UINT64_MAX,
        .input_bytes = cutter->passed_bytes + end - cutter->offset,
    };
    segment->stream_offset = first->aux_offset + cutter->offset;
    segment->near_tsc = near_tsc(trace, chunk);
    segment->continues = cutter->offset > 0;
    segment->loss_before = !cutter->offset && stretch->first_chunk && !ends_in_loss(first - 1);
    segment->loss_after =
        end == stretch->size && ends_in_loss(&ring->chunks[stretch->end_chunk - 1]);
}

struct ht_segment *ht_pt_cut(void *context)
{
    struct cutter *cutter = context;

    if (!cutter->in_stretch) {
        if (!ht_pt_stretch_next(&cutter->stretch))
            return NULL;
        enter_stretch(cutter);
    }

    const uint64_t end = psb_from(cutter, (cutter->offset / GRID + 1) * GRID);
    const uint64_t end_time = time_at(cutter, end);
    struct ht_pt_segment *segment = HT_NEW(struct ht_pt_segment);
    describe(cutter, end, segment);
    segment->own_size = end - cutter->offset;
    segment->data = ht_pt_stretch_bytes(&cutter->stretch, cutter->offset,
                                        segment->own_size + LOOKAHEAD, &segment->copy);
    if (end_time && end_time + CLOCK_SLACK_NS < cutter->time)
        ht_warn_of_time_jump(cutter->trace->capture->notices);
    if (end_time > cutter->time)
        segment->base.not_after = cutter->time = end_time;
    segment->latest = HT_MIN(segment->base.not_after, latest_time(cutter, end));
    cutter->offset = end;
    cutter->passed_bytes = 0;
    cutter->in_stretch = end < cutter->stretch.size;
    return &segment->base;
}
