/* A timeline for ui.perfetto.dev: a track for each thread, and a slice for each call. */
#include "tools/decode/views/calls/playback.h"
#include "tools/decode/views/export/format.h"
#include "tools/decode/views/export/perfetto.pb-c.h"

enum {
    DEFAULT_MOST_BYTES = 256 << 20,
    /* Upper bounds, beyond the length of any text. */
    NOTES_BYTES = 1024,
    TRACK_BYTES = 160,
    NAME_BYTES = 40,
    MARK_BYTES = 48,
    MARK_NAME_BYTES = 80, /* a longer one is cut */
    NOTES_TRACK = 1,
};

/* Gaps and samples. Where they would take over half of the budget, every `stride`th is kept. */
struct marks {
    uint64_t seen;
    uint64_t stride;
};

struct writer {
    FILE *out;
    struct ht_capture *capture;
    struct ht_timeline *timeline;
    const struct ht_timeline_facts *facts;
    uint8_t *buffer; /* a vector */
    uint32_t *iids;  /* a vector, by name_index; they count from 1 in the order of first use */
    uint32_t names;
    uint64_t next_uuid;
    /* By thread ID: its track, and that of its samples; 0 until they are written. */
    struct thread_tracks {
        int32_t key;
        uint64_t own;
        uint64_t samples;
    } * tracks;
    struct marks gaps;
    struct marks samples;
    bool shows_samples;
};

/* A file is a Trace, and Traces that follow each other read as one. */
static size_t pack(struct writer *writer, Perfetto__Packet *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet->trusted_packet_sequence_id = 1;
    trace.n_packet = 1;
    trace.packet = &packet;
    arrsetlen(writer->buffer, perfetto__trace__get_packed_size(&trace));
    return perfetto__trace__pack(&trace, writer->buffer);
}

static void put(struct writer *writer, Perfetto__Packet *packet)
{
    const size_t size = pack(writer, packet);

    fwrite_unlocked(writer->buffer, 1, size, writer->out);
}

static Perfetto__Event event_on(uint64_t track, Perfetto__Event__Type type, uint64_t iid)
{
    Perfetto__Event event = PERFETTO__EVENT__INIT;

    event.type = type;
    event.track_uuid = track;
    event.has_name_iid = iid != 0;
    event.name_iid = iid;
    return event;
}

static Perfetto__Packet packet_of(Perfetto__Event *event, uint64_t time)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;

    packet.has_timestamp = true;
    packet.timestamp = time;
    packet.track_event = event;
    packet.has_sequence_flags = event->has_name_iid;
    packet.sequence_flags = PERFETTO__PACKET__FLAG__NEEDS_INCREMENTAL_STATE;
    return packet;
}

/* `thread` may be NULL, and `parent` 0. Returns the track's UUID. */
static uint64_t put_track(struct writer *writer, const char *name, const struct ht_thread *thread,
                          uint64_t parent)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    Perfetto__Track track = PERFETTO__TRACK__INIT;
    Perfetto__Thread described = PERFETTO__THREAD__INIT;

    track.uuid = writer->next_uuid++;
    track.has_parent_uuid = parent != 0;
    track.parent_uuid = parent;
    if (thread) {
        described.pid = thread->pid > 0 ? thread->pid : thread->tid;
        described.tid = thread->tid;
        described.thread_name = (char *)name;
        track.thread = &described;
    } else {
        track.name = (char *)name;
    }
    packet.track_descriptor = &track;
    packet.has_sequence_flags = track.uuid == NOTES_TRACK;
    packet.sequence_flags = PERFETTO__PACKET__FLAG__INCREMENTAL_STATE_CLEARED;
    put(writer, &packet);
    return track.uuid;
}

static struct thread_tracks *tracks_of(struct writer *writer, struct ht_thread thread)
{
    if (hmgeti(writer->tracks, thread.tid) < 0) {
        const char *comm = ht_history_comm(writer->capture->history, thread.tid, UINT64_MAX);
        HT_AUTO_FREE char *name = ht_format("%.64s", comm);
        HT_AUTO_FREE char *whole = ht_printable(name);
        struct thread_tracks fresh = {thread.tid, 0, 0};

        if (writer->out)
            fresh.own = put_track(writer, whole, thread.tid > 0 ? &thread : NULL, 0);
        hmputs(writer->tracks, fresh);
    }
    return hmgetp(writer->tracks, thread.tid);
}

static uint64_t track_of(uint32_t thread)
{
    return NOTES_TRACK + 1 + thread;
}

static void put_mark(struct writer *writer, uint64_t track, uint64_t time, const char *text)
{
    Perfetto__Event event = event_on(track, PERFETTO__EVENT__TYPE__INSTANT, 0);
    Perfetto__Packet packet = packet_of(&event, time);

    event.name = (char *)text;
    put(writer, &packet);
}

static uint64_t name_index(uint32_t function, bool inferred)
{
    return 2 * (uint64_t)function + inferred;
}

static void open_call(void *context, const struct ht_call *call)
{
    struct writer *writer = context;
    const bool inferred = call->flags & HT_FRAME_INFERRED;
    const uint64_t index = name_index(call->function, inferred);
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    Perfetto__Name name = PERFETTO__NAME__INIT;
    Perfetto__Name *names = &name;

    while (arrlenu(writer->iids) <= index)
        arrput(writer->iids, 0);
    if (!writer->iids[index]) {
        name.iid = writer->iids[index] = ++writer->names;
        name.name = ht_format("%s%s", ht_timeline_name(writer->timeline, call->function),
                              inferred ? " [inferred]" : "");
        data.n_event_names = 1;
        data.event_names = &names;
    }

    Perfetto__Event event =
        event_on(track_of(call->thread), PERFETTO__EVENT__TYPE__SLICE_BEGIN, writer->iids[index]);
    Perfetto__Packet packet = packet_of(&event, call->start);
    packet.interned_data = name.name ? &data : NULL;
    put(writer, &packet);
    free(name.name);
}

static void close_call(void *context, const struct ht_call *call)
{
    struct writer *writer = context;
    Perfetto__Event event = event_on(track_of(call->thread), PERFETTO__EVENT__TYPE__SLICE_END, 0);
    Perfetto__Packet packet = packet_of(&event, call->end);

    if (!call->opened)
        open_call(writer, call);
    put(writer, &packet);
}

static void mark_gap(void *context, uint32_t thread, uint64_t time, enum ht_gap cause)
{
    struct writer *writer = context;

    if (writer->gaps.seen++ % writer->gaps.stride)
        return;
    HT_AUTO_FREE char *text = ht_format("gap: %s", ht_gap_name(cause));
    put_mark(writer, track_of(thread), time, text);
}

/* The survey only counts them, and their threads. */
static void count_sample(void *context, const struct ht_sample *sample)
{
    struct writer *writer = context;

    writer->samples.seen++;
    tracks_of(writer, sample->thread);
}

static void mark_sample(void *context, const struct ht_sample *sample)
{
    struct writer *writer = context;
    const struct ht_history *history = writer->capture->history;

    if (!writer->shows_samples || writer->samples.seen++ % writer->samples.stride)
        return;

    struct thread_tracks *tracks = tracks_of(writer, sample->thread);
    if (!tracks->samples)
        tracks->samples = put_track(writer, "samples", NULL, tracks->own);

    uint64_t until;
    const struct ht_region *region = ht_history_region(
        history, ht_history_space(history, sample->thread.pid, sample->sideband_time, &until),
        sample->ip);
    const struct ht_symbol *symbol =
        region ? ht_image_symbol(region->image, ht_region_offset(region, sample->ip)) : NULL;
    char text[MARK_NAME_BYTES - 12]; /* a cut character grows as it is made printable */
    snprintf(text, sizeof(text), "%s: %s", sample->event->name,
             symbol ? symbol->name : "[unknown]");
    HT_AUTO_FREE char *whole = ht_printable(text);
    put_mark(writer, tracks->samples, sample->time, whole);
}

/* The most that the two packets of a slice take. */
static uint64_t slice_bytes(struct writer *writer)
{
    const uint64_t track = track_of((uint32_t)arrlenu(writer->facts->threads));
    Perfetto__Event begin = event_on(track, PERFETTO__EVENT__TYPE__SLICE_BEGIN,
                                     name_index(writer->facts->functions, true));
    Perfetto__Event end = event_on(track, PERFETTO__EVENT__TYPE__SLICE_END, 0);
    Perfetto__Packet first = packet_of(&begin, writer->facts->end);
    Perfetto__Packet last = packet_of(&end, writer->facts->end);

    return pack(writer, &first) + pack(writer, &last);
}

/* Returns what the kept ones cost, which is at most `room`. */
static uint64_t thin_out(struct marks *marks, uint64_t count, uint64_t each, uint64_t room)
{
    const uint64_t kept = HT_MAX(room / each, 1);

    *marks = (struct marks){.stride = count > kept ? (count + kept - 1) / kept : 1};
    return (count + marks->stride - 1) / marks->stride * each;
}

/* Shares the budget out, and gives the least duration of the calls that fit. */
static bool plan(struct writer *writer, uint64_t budget, uint64_t *least, struct ht_error *err)
{
    const struct ht_timeline_facts *facts = writer->facts;
    const uint64_t fixed =
        NOTES_BYTES + TRACK_BYTES * (arrlenu(facts->threads) + 2 * hmlenu(writer->tracks));

    if (budget < fixed + NOTES_BYTES)
        return ht_fail_usage(err, "--max-size is too small for the threads alone; give at least %s",
                             ht_size(fixed + 2 * NOTES_BYTES).text);
    budget -= fixed;

    const uint64_t share = facts->calls ? budget / 4 : budget;
    budget -= thin_out(&writer->gaps, facts->gaps, MARK_BYTES, budget / 4);
    budget -= thin_out(&writer->samples, writer->shows_samples ? writer->samples.seen : 0,
                       MARK_BYTES + MARK_NAME_BYTES, HT_MIN(share, budget));
    *least = ht_timeline_fit(writer->timeline, budget, slice_bytes(writer), NAME_BYTES);
    return true;
}

static void note(struct writer *writer, bool warns, const char *format, ...) HT_PRINTF(3, 4);
static void note(struct writer *writer, bool warns, const char *format, ...)
{
    HT_AUTO_FREE char *text = HT_FORMAT_ARGUMENTS(format);

    put_track(writer, text, NULL, NOTES_TRACK);
    put_mark(writer, writer->next_uuid - 1, writer->facts->start, "note");
    if (warns)
        ht_warn(writer->capture->notices, "%s", text);
}

static void put_tracks(struct writer *writer)
{
    hmfree(writer->tracks);
    writer->next_uuid = NOTES_TRACK;
    put_track(writer, "About this timeline", NULL, 0);
    for (size_t i = 0; i < arrlenu(writer->facts->threads); i++) {
        const struct ht_traced_thread *thread = &writer->facts->threads[i];
        HT_AUTO_FREE char *label = thread_label(writer->capture->history, thread);

        if (thread->id.tid > 0)
            tracks_of(writer, thread->id);
        else
            put_track(writer, label, NULL, 0);
    }
}

static void put_notes(struct writer *writer, uint64_t least, bool had_samples)
{
    const struct ht_timeline_facts *facts = writer->facts;

    if (writer->capture->facts && writer->capture->facts->emulated)
        note(writer, false, "%s", EMULATED_CAVEAT);
    if (facts->calls && facts->clock < HT_TIME_INTERPOLATED)
        note(writer, true, "The trace has no time in seconds, so each nanosecond shown is one %s",
             facts->clock ? "tick of its counter" : "instruction of that thread");
    else
        note(writer, false, "%s",
             clock_description(facts->calls ? facts->clock : HT_TIME_MEASURED));
    if (least)
        note(writer, true, "Calls shorter than %s are left out, to fit --max-size",
             duration_figure(facts->clock, least).text);
    if (had_samples && !writer->shows_samples)
        note(writer, true, "Samples are left out, since the trace is not on their clock");
    if (writer->samples.stride > 1)
        note(writer, true, "One sample in %s is marked, to fit --max-size",
             ht_count(writer->samples.stride).text);
    if (writer->gaps.stride > 1)
        note(writer, true, "One gap in %s is marked, to fit --max-size",
             ht_count(writer->gaps.stride).text);
}

static bool write_timeline(struct writer *writer, struct job *job, uint64_t budget, FILE *out,
                           struct ht_error *err)
{
    struct playback playback = {job, writer->capture, writer->timeline, out, count_sample, writer};
    struct ht_timeline_player player = {writer, open_call, close_call, mark_gap, 0};

    if (!playback_survey(&playback, err))
        return false;
    playback.sample = NULL;
    if (job->function && !playback_run(&playback, NULL, err))
        return false;

    const bool had_samples = writer->samples.seen;
    writer->shows_samples = !writer->facts->calls || writer->facts->clock >= HT_TIME_INTERPOLATED;
    if (!plan(writer, budget, &player.least_duration, err))
        return false;
    writer->out = out;
    put_tracks(writer);
    put_notes(writer, player.least_duration, had_samples);
    playback.sample = mark_sample;
    return playback_run(&playback, &player, err);
}

static bool write_perfetto(struct inputs *inputs, const struct export_options *options, FILE *out,
                           struct ht_error *err)
{
    struct job *job = inputs->job;
    HT_AUTO(ht_capture_close) struct ht_capture *capture = job_open(job, job->input.path, err);
    if (!capture)
        return false;

    HT_AUTO(ht_timeline_free)
    struct ht_timeline *timeline = ht_timeline_new(capture, job->function, 0);
    struct writer writer = {
        .capture = capture, .timeline = timeline, .facts = ht_timeline_facts(timeline)};
    const bool written =
        write_timeline(&writer, job, options->most_bytes ?: DEFAULT_MOST_BYTES, out, err);

    arrfree(writer.buffer);
    arrfree(writer.iids);
    hmfree(writer.tracks);
    return written;
}

const struct format format_perfetto = {"perfetto", TAKES_SIZE | TAKES_FUNCTION,
                                       .binary_output = true, .write = write_perfetto};
