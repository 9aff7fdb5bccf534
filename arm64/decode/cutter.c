#include "arm64/decode/cutter.h"

#include "arm64/sync.h"
#include "common/base/containers.h"

enum {
    SEGMENT_BYTES = 64 * 1024,
    SEGMENT_ROOM = SEGMENT_BYTES + 24 * 1024,
    /* Where a stream goes on for this long without a place to cut, the rest waits for one. */
    SEGMENT_MOST_BYTES = 1 << 30,
    /* Fewer bytes than this under an unknown ID are taken for damage to an ID byte. */
    STRAY_BYTES = 256,
    PROBED_CHUNKS = 8,
};

/* The segment that is gathering under one trace ID. */
struct lane {
    bool active; /* in this chunk */
    bool synced;
    size_t searched; /* no cut is possible before this */
    uint64_t stray_bytes;
    struct ht_arm_segment next; /* what is known of it so far */
};

struct stream_key {
    uint32_t ring;
    uint32_t tracer;
};

struct ht_cutter {
    struct ht_arm_trace *trace;
    const struct ht_arm_chunk *next_chunk;
    const struct ht_arm_chunk *end_chunk;
    const struct ht_arm_chunk *chunk; /* NULL between two */
    struct ht_deframer deframer;
    struct lane lanes[HT_FRAME_LANES];
    uint8_t *active;               /* a vector of IDs */
    struct ht_arm_segment **ready; /* a vector, oldest first */
    bool after_loss;               /* every stream that starts now has lost its past */
    bool loss_told;
    uint64_t unowned_bytes; /* before the first ID, and in no gap so far */
    uint64_t input_bytes;   /* read, and in no segment so far */
    uint64_t not_before;
    struct {
        struct stream_key key;
        uint32_t value;
    } * streams;
};

void ht_arm_segment_free(struct ht_arm_segment *segment)
{
    uint8_t *data = (uint8_t *)segment->bytes.data;

    arrfree(data);
    free(segment);
}

static struct ht_cutter *cutter_over(struct ht_arm_trace *trace, const struct ht_arm_chunk *chunks,
                                     size_t count)
{
    struct ht_cutter *cutter = HT_NEW(struct ht_cutter);

    cutter->trace = trace;
    cutter->next_chunk = chunks;
    cutter->end_chunk = count ? chunks + count : chunks;
    return cutter;
}

void ht_cutter_free(struct ht_cutter *cutter)
{
    while (arrlenu(cutter->ready))
        ht_arm_segment_free(arrpop(cutter->ready));
    arrfree(cutter->ready);
    arrfree(cutter->active);
    hmfree(cutter->streams);
    ht_deframer_release(&cutter->deframer);
    free(cutter);
}

static struct ht_bytes bytes_of(const struct ht_cutter *cutter, uint8_t id)
{
    const uint8_t *data = cutter->deframer.lanes[id];

    return (struct ht_bytes){data, arrlenu(data)};
}

static void drop_front(struct ht_cutter *cutter, uint8_t id, size_t size)
{
    if (size)
        arrdeln(cutter->deframer.lanes[id], 0, size);
}

/* Rings are cut side by side, and a stream's segments must be in order. So the trace that a shared
 * sink leaves in the ring of another CPU, or of a thread, is a stream of its own. */
static uint32_t stream_of(struct ht_cutter *cutter, const struct ht_tracer *tracer)
{
    struct ht_arm_trace *trace = cutter->trace;
    const struct ht_arm_chunk *chunk = cutter->chunk;
    const struct stream_key key = {chunk->ring, (uint32_t)(tracer - trace->tracers)};

    if (!trace->capture->recording || arrlenu(trace->sources) == 1 ||
        (tracer == chunk->tracer && !chunk->per_thread))
        return key.tracer;
    if (hmgeti(cutter->streams, key) < 0) {
        const uint32_t number = (uint32_t)arrlenu(trace->tracers) + trace->extra_streams++;
        hmput(cutter->streams, key, number);
    }
    return hmget(cutter->streams, key);
}

static struct ht_arm_segment blank_segment(struct ht_cutter *cutter, const struct ht_tracer *tracer)
{
    const struct ht_arm_trace *trace = cutter->trace;
    const struct ht_arm_chunk *chunk = cutter->chunk;
    const bool nanoseconds = trace->timing == HT_TIMING_NANOSECONDS;
    const uint64_t end_time = nanoseconds ? chunk->end_time : UINT64_MAX;
    const struct ht_recording_facts *facts = trace->capture->facts;
    const bool per_cpu = facts && !chunk->per_thread;
    const bool follows_switches = per_cpu && nanoseconds && facts->has_switches;

    return (struct ht_arm_segment){
        .base =
            {
                .stream = stream_of(cutter, tracer),
                .cpu = tracer->cpu,
                .thread = chunk->thread,
                .follows_switches = follows_switches,
                .tunable = ht_tracer_is_etm4(tracer) && tracer->armv8,
                .bare_space = tracer->memory,
                .sideband_time = chunk->sideband_time,
                .not_after = end_time,
            },
        .tracer = tracer,
        .end_time = end_time,
        .per_thread = chunk->per_thread,
        .mixes_threads =
            per_cpu && !follows_switches && (tracer != chunk->tracer || facts->cpu_wide_switches),
        .id = HT_NO_TRACE_ID,
    };
}

/* The time of the bytes at a sync point, or else that of the lane's segment before them. */
static uint64_t time_at(const struct ht_cutter *cutter, uint8_t id, size_t at)
{
    const struct ht_arm_segment *next = &cutter->lanes[id].next;
    uint64_t ticks = 0;

    if (cutter->trace->timing && ht_tracer_has_timestamps(next->tracer))
        ht_first_timestamp(next->tracer, ht_bytes_slice(bytes_of(cutter, id), at, HT_CUT_LOOKAHEAD),
                           &ticks);
    return ht_arm_trace_time(cutter->trace, ticks, next->end_time) ?: next->first_time;
}

static void add_ready(struct ht_cutter *cutter, struct ht_arm_segment segment)
{
    segment.skipped += cutter->unowned_bytes;
    segment.lost |= segment.skipped != 0;
    segment.base.input_bytes = cutter->input_bytes;
    if (segment.first_time && cutter->trace->timing == HT_TIMING_NANOSECONDS)
        segment.base.sideband_time = segment.first_time;
    cutter->loss_told |= segment.lost;
    cutter->unowned_bytes = cutter->input_bytes = 0;
    arrput(cutter->ready, ht_copy(&segment, sizeof(segment)));
}

/* Makes a segment of the lane up to `at`, and of the shared bytes after that. */
static void cut_lane(struct ht_cutter *cutter, uint8_t id, size_t at, struct ht_cut cut)
{
    struct lane *lane = &cutter->lanes[id];
    const struct ht_bytes all = bytes_of(cutter, id);
    struct ht_arm_segment segment = lane->next;
    uint8_t *rest = NULL;

    segment.bytes = (struct ht_bytes){all.data, at + cut.shared};
    segment.stops = cut.restarts;
    segment.first_time = time_at(cutter, id, 0);
    lane->next.first_time = 0;
    if (at < all.size) {
        lane->next.first_time = time_at(cutter, id, at);
        segment.base.not_after = lane->next.first_time ?: segment.base.not_after;
        arrsetcap(rest, SEGMENT_ROOM);
        memcpy(arraddnptr(rest, all.size - at), all.data + at, all.size - at);
    }
    add_ready(cutter, segment);

    cutter->deframer.lanes[id] = rest;
    lane->searched = SEGMENT_BYTES;
    lane->next.first_time = lane->next.first_time ?: segment.first_time;
    lane->next.offset += at;
    lane->next.shared = cut.shared;
    lane->next.resumes = !cut.restarts;
    lane->next.lost = false;
    lane->next.skipped = 0;
}

/* Drops what lies before the lane's first sync point, but for `keep` bytes while there is none. */
static void seek_sync(struct ht_cutter *cutter, uint8_t id, size_t keep)
{
    struct lane *lane = &cutter->lanes[id];
    const struct ht_bytes bytes = bytes_of(cutter, id);
    size_t at = ht_find_sync(lane->next.tracer, bytes, 0);

    lane->synced = at < bytes.size;
    if (lane->synced)
        cutter->trace->synced = true;
    else
        at -= HT_MIN(at, keep);
    if (lane->next.skipped || !ht_is_padding(ht_bytes_slice(bytes, 0, at)))
        lane->next.skipped += at;
    lane->next.offset += at;
    drop_front(cutter, id, at);
}

static void seek_cut(struct ht_cutter *cutter, uint8_t id)
{
    struct lane *lane = &cutter->lanes[id];
    const struct ht_tracer *tracer = lane->next.tracer;
    const struct ht_bytes bytes = bytes_of(cutter, id);

    while (ht_tracer_is_etm4(tracer) && lane->searched + HT_CUT_LOOKAHEAD < bytes.size) {
        const size_t at = ht_find_sync(tracer, bytes, lane->searched);
        lane->searched = HT_MIN(at, bytes.size - HT_SYNC_MOST_BYTES);
        if (at + HT_CUT_LOOKAHEAD > bytes.size)
            break;
        const struct ht_cut cut = ht_judge_cut(tracer, ht_bytes_slice(bytes, at, UINT64_MAX));
        if (cut.possible) {
            cut_lane(cutter, id, at, cut);
            return;
        }
        lane->searched += HT_SYNC_MOST_BYTES;
    }
    if (bytes.size > SEGMENT_MOST_BYTES) {
        cut_lane(cutter, id, bytes.size, (struct ht_cut){0});
        lane->synced = false;
    }
}

static void discard_unrouted(struct ht_cutter *cutter, uint8_t id)
{
    const struct ht_bytes bytes = bytes_of(cutter, id);
    uint64_t *stray = &cutter->lanes[id].stray_bytes;

    if (id == HT_NO_TRACE_ID && !ht_is_padding(bytes)) {
        cutter->unowned_bytes += bytes.size;
    } else if (ht_is_trace_id(id) && !cutter->chunk->routes->ignored[id]) {
        cutter->trace->stray_ids[id] = true;
        if (*stray < STRAY_BYTES && (*stray += bytes.size) >= STRAY_BYTES)
            ht_warn(cutter->trace->capture->notices,
                    "unknown trace ID %#x: no trace unit is known to have it, so its data is not "
                    "decoded",
                    id);
    }
    drop_front(cutter, id, bytes.size);
}

static void take_in(struct ht_cutter *cutter, uint8_t id)
{
    const struct ht_arm_chunk *chunk = cutter->chunk;
    const struct ht_tracer *tracer = chunk->format == HT_FRAMES_NONE ? chunk->tracer
                                     : ht_is_trace_id(id)            ? chunk->routes->by_id[id]
                                                                     : NULL;
    struct lane *lane = &cutter->lanes[id];

    if (!bytes_of(cutter, id).size)
        return;
    if (!tracer) {
        discard_unrouted(cutter, id);
        return;
    }
    if (!lane->active) {
        const uint64_t offset = lane->next.offset;
        *lane =
            (struct lane){true, .searched = SEGMENT_BYTES, .next = blank_segment(cutter, tracer)};
        lane->next.offset = offset;
        lane->next.id = id;
        lane->next.lost = cutter->after_loss;
        arrput(cutter->active, id);
        cutter->trace->routed = true;
        if (lane->next.mixes_threads && !ht_tracer_has_context_ids(tracer))
            ht_arm_warn_of_mixed_threads(cutter->trace, "Record with cs_etm/contextid/.");
    }
    if (!lane->synced)
        seek_sync(cutter, id, HT_SYNC_MOST_BYTES);
    if (lane->synced)
        seek_cut(cutter, id);
}

static void add_loss(struct ht_cutter *cutter)
{
    struct ht_arm_segment segment = blank_segment(cutter, cutter->chunk->tracer);

    segment.lost = true;
    add_ready(cutter, segment);
}

/* Ends every stream. They `restart` where tracing was off, by design, until the next chunk. */
static void end_lanes(struct ht_cutter *cutter, bool restart)
{
    for (size_t i = 0; i < arrlenu(cutter->active); i++) {
        const uint8_t id = cutter->active[i];
        struct lane *lane = &cutter->lanes[id];
        if (!lane->synced)
            seek_sync(cutter, id, 0);
        if (lane->synced || lane->next.skipped)
            cut_lane(cutter, id, bytes_of(cutter, id).size, (struct ht_cut){.restarts = restart});
        lane->active = false;
    }
    if (arrlenu(cutter->active))
        arrdeln(cutter->active, 0, arrlenu(cutter->active));
}

static void read_on(struct ht_cutter *cutter)
{
    const size_t before = cutter->deframer.at;
    const enum ht_deframed result = ht_deframer_step(&cutter->deframer);

    cutter->input_bytes += cutter->deframer.at - before;
    for (size_t i = 0; i < arrlenu(cutter->deframer.touched); i++)
        take_in(cutter, cutter->deframer.touched[i]);
    if (result == HT_DEFRAMED_LOSS) {
        end_lanes(cutter, false);
        cutter->after_loss = true;
        cutter->loss_told = false;
    } else if (result == HT_DEFRAMED_ALL) {
        end_lanes(cutter, !cutter->chunk->lost_after && cutter->next_chunk != cutter->end_chunk);
        if (cutter->chunk->lost_after || cutter->unowned_bytes ||
            (cutter->after_loss && !cutter->loss_told))
            add_loss(cutter);
        cutter->chunk = NULL;
    }
}

static bool start_chunk(struct ht_cutter *cutter)
{
    if (cutter->next_chunk == cutter->end_chunk)
        return false;
    cutter->chunk = cutter->next_chunk++;
    cutter->after_loss = false;
    ht_deframer_start(&cutter->deframer, cutter->chunk->data, cutter->chunk->format);
    return true;
}

/* The oldest time in any segment still to come. Streams that have not begun are newer than these.
 */
static uint64_t oldest_time(const struct ht_cutter *cutter)
{
    uint64_t oldest = UINT64_MAX;

    for (size_t i = 0; i < arrlenu(cutter->ready); i++)
        oldest = HT_MIN(oldest, cutter->ready[i]->first_time ?: UINT64_MAX);
    for (size_t i = 0; i < arrlenu(cutter->active); i++) {
        const uint8_t id = cutter->active[i];
        const uint64_t time = cutter->lanes[id].synced ? time_at(cutter, id, 0) : 0;
        oldest = HT_MIN(oldest, time ?: UINT64_MAX);
    }
    return oldest;
}

/* Reads until a segment is ready, and returns the oldest, or NULL at the end. */
static struct ht_arm_segment *gather(struct ht_cutter *cutter)
{
    while (!arrlenu(cutter->ready)) {
        if (!cutter->chunk && !start_chunk(cutter))
            return NULL;
        read_on(cutter);
    }
    return cutter->ready[0];
}

/* The first time in the first few of these chunks; UINT64_MAX where there is none. */
static uint64_t time_near(struct ht_arm_trace *trace, const struct ht_arm_chunk *chunks,
                          size_t count)
{
    struct ht_cutter *cutter = cutter_over(trace, chunks, HT_MIN(count, PROBED_CHUNKS));
    uint64_t time = 0;

    for (struct ht_arm_segment *segment; !time && (segment = gather(cutter));) {
        time = segment->first_time;
        arrdel(cutter->ready, 0);
        ht_arm_segment_free(segment);
    }
    ht_cutter_free(cutter);
    return time ?: UINT64_MAX;
}

/* How many chunks end before `time`. Ticks are not on the clock of the AUX records, but a chunk has
 * ended by any timestamp of a later one. */
static size_t chunks_before(struct ht_arm_trace *trace, const struct ht_arm_chunk *chunks,
                            uint64_t time)
{
    const size_t count = arrlenu(chunks);

    if (!time || !count)
        return 0;
    if (trace->timing == HT_TIMING_NANOSECONDS)
        return HT_PARTITION_POINT(i, count, chunks[i].end_time < time);
    return HT_PARTITION_POINT(i, count - 1, time_near(trace, chunks + i + 1, count - i - 1) < time);
}

struct ht_cutter *ht_cutter_new(struct ht_arm_trace *trace, size_t source,
                                struct ht_time_range wanted)
{
    const struct ht_arm_chunk *chunks = trace->sources[source].chunks;
    struct ht_cutter *cutter = cutter_over(trace, chunks, arrlenu(chunks));

    for (size_t left = chunks_before(trace, chunks, wanted.first); left; left--)
        cutter->input_bytes += cutter->next_chunk++->data.size;
    return cutter;
}

struct ht_arm_segment *ht_cutter_next(struct ht_cutter *cutter)
{
    struct ht_arm_segment *segment = gather(cutter);

    if (!segment)
        return NULL;
    /* A damaged timestamp would hold all later time still. In ticks, only the next chunk shows it.
     */
    if (cutter->trace->timing == HT_TIMING_TICKS &&
        ht_time_jumps(cutter->not_before, segment->first_time)) {
        const uint64_t later = time_near(cutter->trace, cutter->next_chunk,
                                         (size_t)(cutter->end_chunk - cutter->next_chunk));
        segment->base.not_after = HT_MIN(segment->base.not_after, later);
    }
    if (segment->first_time && segment->first_time <= segment->base.not_after) {
        const uint64_t oldest = oldest_time(cutter);
        cutter->not_before = HT_MAX(cutter->not_before, oldest);
    }
    segment->base.not_before = cutter->not_before;
    segment->base.not_after = HT_MAX(segment->base.not_after, cutter->not_before);
    arrdel(cutter->ready, 0);
    return segment;
}
