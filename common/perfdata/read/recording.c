#include "common/perfdata/read/recording.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>

#include "common/base/text.h"
#include "common/perfdata/read/header.h"
#include "common/perfdata/read/intake.h"
#include "common/perfdata/read/sample.h"
#include "common/perfdata/read/sideband.h"
#include "common/symbols/supply.h"

enum {
    /* A live batch ends early at this size, so that memory stays bounded. */
    BATCH_BYTES = 16 << 20,
    /* A record waits for two more rounds, and so for at most two more batches. */
    BATCHES_HELD = 2,
    START_POLL_MILLISECONDS = 20,
};

static const struct ht_round_mark everything = {UINT64_MAX, UINT64_MAX};

static void choose_time_source(struct ht_recording_facts *facts)
{
    const bool kernel = ht_time_conversion_valid(&facts->time_conversion);
    /* The kernel's parameters are for perf's own clock only. */
    const bool other_clock = facts->events && facts->events->attr.use_clockid;

    if (arrlenu(facts->time_pairs) >= 2 && (!kernel || other_clock))
        facts->time_source = HT_TIME_SOURCE_PAIRS;
    else if (kernel)
        facts->time_source = HT_TIME_SOURCE_KERNEL;
}

static void report_cut(struct ht_recording *recording)
{
    struct ht_recording_facts *facts = &recording->facts;
    const bool killed = recording->unclosed || (recording->ours_begun && !recording->ours_ended);
    const struct ht_figure read = ht_size(recording->walk.position);

    if (killed && !facts->cut_short)
        ht_warn(recording->notices,
                "%s was never closed: its recorder was killed or is still running, or the copy is "
                "cut short; recovered the %s that it holds",
                facts->name, read.text);
    else if (facts->cut_short && !recording->walk.cut_short && recording->features_reached)
        ht_warn(recording->notices,
                "%s is cut short after its records: all of them were read, but names, build IDs or "
                "embedded code may be missing; was it copied in full?",
                facts->name);
    else if (facts->cut_short || recording->walk.cut_short)
        ht_warn(recording->notices,
                "%s is cut short at byte %" PRIu64 ": what comes before was recovered; was it "
                "copied in full?",
                facts->name, recording->walk.position);
    facts->cut_short |= killed || recording->walk.cut_short;
}

static void report_trouble(struct ht_recording *recording)
{
    struct ht_recording_facts *facts = &recording->facts;
    const uint64_t missing = ht_rings_missing(recording->rings);

    report_cut(recording);
    facts->damaged |= recording->walk.damaged || recording->malformed;
    if (recording->malformed)
        ht_warn(recording->notices,
                "%s is damaged: records that do not fit their kind or event are left out (%s, the "
                "first at byte %" PRIu64 ")",
                facts->name, ht_count(recording->malformed).text, recording->first_malformed);
    if (missing)
        ht_warn(recording->notices, "%s lacks %s of trace that the kernel reported", facts->name,
                ht_size(missing).text);
    if (facts->rings && facts->time_source == HT_TIME_SOURCE_KERNEL &&
        facts->events->attr.use_clockid && !facts->emulated)
        ht_warn(
            recording->notices,
            "%s was recorded with -k, but its counter converts only to perf's own clock, so the "
            "times of trace and of records may not agree; record without -k",
            facts->name);
}

/* Sheds after about as many records as lie in HT_SHED_BYTES of input. */
static void pace_shedding(const struct ht_recording *recording, struct ht_record_index *index)
{
    const uint64_t times =
        (recording->walk.position + recording->walk.unpacked_bytes) / HT_SHED_BYTES;

    index->shed_mask = SIZE_MAX;
    while (times && !recording->live && index->shed_mask > index->count / times)
        index->shed_mask /= 2;
}

/* Publishes all that lies before `mark`. */
static void settle(struct ht_recording *recording, struct ht_round_mark mark)
{
    struct ht_recording_facts *facts = &recording->facts;

    facts->ended = recording->source.ended;
    facts->events = recording->events.list;
    if (facts->arch)
        ht_images_architecture(recording->images, facts->arch);
    choose_time_source(facts);
    ht_record_index_settle(&recording->samples, mark.time);
    ht_record_index_settle(&recording->sideband, mark.time);
    pace_shedding(recording, &recording->samples);
    pace_shedding(recording, &recording->sideband);
    facts->samples = recording->samples.settled;
    facts->sideband_records = recording->sideband.settled;
    ht_sideband_apply(recording, mark.time);
    facts->rings =
        ht_rings_settle(recording->rings, mark.position, facts->ended, recording->history);
    if (facts->ended)
        report_trouble(recording);
}

static bool feed(struct ht_recording *recording, struct ht_bytes bytes, size_t *used,
                 struct ht_error *err)
{
    if (!ht_walk_feed(&recording->walk, bytes, recording->source.ended, used, err))
        return false;
    return !recording->walk.stopped || ht_fail(err, "%s", recording->failure.message);
}

static bool read_whole(struct ht_recording *recording, struct ht_error *err)
{
    size_t used;

    while (!recording->source.ended)
        if (!ht_source_read(&recording->source, -1, err))
            return false;
    if (!ht_header_read(recording, ht_source_bytes(&recording->source), err))
        return false;
    recording->walk.position = recording->data_position;
    return feed(recording, recording->data, &used, err);
}

static bool read_more(struct ht_recording *recording, int milliseconds, struct ht_error *err)
{
    struct ht_source *source = &recording->source;
    size_t used;

    if (!ht_source_read(source, milliseconds, err) ||
        !feed(recording, ht_source_bytes(source), &used, err))
        return false;
    ht_spool_consume(&source->spool, used);
    return true;
}

/* Recorders describe their events and trace before any thread or mapping. */
static bool read_description(struct ht_recording *recording, struct ht_error *err)
{
    ht_spool_consume(&recording->source.spool, HT_PERF_PIPE_HEADER_SIZE);
    recording->walk.position = HT_PERF_PIPE_HEADER_SIZE;
    do {
        if (!read_more(recording, START_POLL_MILLISECONDS, err))
            return false;
    } while (!recording->source.ended && !recording->sideband.records &&
             !recording->samples.records);
    return true;
}

static bool read_start(struct ht_recording *recording, const char *path, bool live,
                       struct ht_error *err)
{
    struct ht_source *source = &recording->source;

    if (!ht_source_open(source, path, err))
        return false;
    recording->facts.name = recording->walk.name = source->name;
    while (!source->ended && ht_source_bytes(source).size < HT_PERF_PIPE_HEADER_SIZE)
        if (!ht_source_read(source, -1, err))
            return false;
    if (!ht_header_check(source->name, ht_source_bytes(source), err))
        return false;
    if (source->kernel_folder)
        ht_images_kernel_folder(recording->images, source->kernel_folder);
    recording->live = live && !source->ended && ht_header_is_pipe(ht_source_bytes(source));
    if (!(recording->live ? read_description : read_whole)(recording, err))
        return false;
    if (!recording->events.list)
        return ht_fail(err, "%s is cut short or damaged: it describes no event", source->name);
    settle(recording, source->ended ? everything : recording->rounds[0]);
    return true;
}

static struct ht_recording *open_recording(const char *path, bool live, struct ht_history *history,
                                           struct ht_images *images, struct ht_notices *notices,
                                           struct ht_error *err)
{
    struct ht_recording *recording = HT_NEW(struct ht_recording);

    *recording = (struct ht_recording){
        .history = history,
        .images = images,
        .notices = notices,
        .walk = {.notices = notices, .visit = ht_intake_record, .context = recording},
        .rings = ht_rings_new(&recording->events),
        .code = ht_recorded_code_new(history, images),
        .next_shed = HT_SHED_BYTES,
        .last_sampled = HT_UNKNOWN_ID,
    };
    recording->facts.code_changes = ht_recorded_code_changes(recording->code);
    if (read_start(recording, path, live, err))
        return recording;
    ht_recording_close(recording);
    return NULL;
}

struct ht_recording *ht_recording_open(const char *path, struct ht_history *history,
                                       struct ht_images *images, struct ht_notices *notices,
                                       struct ht_error *err)
{
    return open_recording(path, false, history, images, notices, err);
}

struct ht_recording *ht_recording_open_live(const char *path, struct ht_history *history,
                                            struct ht_images *images, struct ht_notices *notices,
                                            struct ht_error *err)
{
    return open_recording(path, true, history, images, notices, err);
}

static int64_t now_in_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool ht_recording_take(struct ht_recording *recording, unsigned milliseconds, struct ht_error *err)
{
    struct ht_walk *walk = &recording->walk;
    const int64_t deadline = now_in_milliseconds() + HT_MIN(milliseconds, (unsigned)INT32_MAX);
    const uint64_t enough = walk->position + walk->unpacked_bytes + BATCH_BYTES;
    const uint64_t rounds = recording->round_count;

    ht_spool_expire(&recording->source.spool, BATCHES_HELD + 1);
    ht_spool_expire(&walk->unpacked, BATCHES_HELD + 1);
    for (int64_t left = deadline - now_in_milliseconds(); !recording->source.ended;) {
        if (!read_more(recording, (int)HT_MAX(left, 0), err))
            return false;
        left = deadline - now_in_milliseconds();
        if (left <= 0 || walk->position + walk->unpacked_bytes >= enough)
            break;
    }
    /* A recorder that has gone quiet has nothing older to add. */
    const bool more = !recording->source.ended && recording->round_count > rounds;
    settle(recording, more ? recording->rounds[0] : everything);
    return true;
}

void ht_recording_close(struct ht_recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < arrlenu(recording->owned); i++)
        free(recording->owned[i]);
    arrfree(recording->owned);
    arrfree(recording->facts.hw_ids);
    arrfree(recording->facts.embedded);
    arrfree(recording->facts.time_pairs);
    arrfree(recording->pending_code);
    hmfree(recording->sampled);
    ht_record_index_release(&recording->samples);
    ht_record_index_release(&recording->sideband);
    ht_recorded_code_free(recording->code);
    ht_rings_free(recording->rings);
    ht_events_release(&recording->events);
    ht_walk_release(&recording->walk);
    ht_source_release(&recording->source);
    free(recording);
}

const struct ht_recording_facts *ht_recording_facts(const struct ht_recording *recording)
{
    return &recording->facts;
}

void ht_recording_shed(const struct ht_recording *recording)
{
    const struct ht_bytes file = recording->source.file;

    if (file.size)
        madvise((void *)file.data, file.size, MADV_DONTNEED);
    ht_spool_shed(&recording->source.spool);
    ht_spool_shed(&recording->walk.unpacked);
    ht_record_index_shed(&recording->samples);
    ht_record_index_shed(&recording->sideband);
}

/* The record fitted its event when it was queued. */
static struct ht_record identified(const struct ht_recording *recording,
                                   const struct ht_record_index *index, size_t number)
{
    struct ht_record record = ht_record_at(index->records[number].start);

    /* This sheds now and then for whoever goes through the records, and needs no shared state. */
    if (HT_UNLIKELY((number & index->shed_mask) == index->shed_mask))
        ht_recording_shed(recording);
    ht_events_identify(&recording->events, &record);
    return record;
}

void ht_recording_sample(const struct ht_recording *recording, uint64_t number,
                         struct ht_sample *sample)
{
    const struct ht_record record = identified(recording, &recording->samples, number);

    ht_sample_parse(&record, sample);
    sample->sideband_time = recording->samples.records[number].time;
}

void ht_recording_sideband(const struct ht_recording *recording, uint64_t number,
                           struct ht_record *record)
{
    *record = identified(recording, &recording->sideband, number);
}

struct visitor {
    const struct ht_recording *recording;
    ht_record_fn *visit;
    void *context;
};

static bool visit_identified(void *context, const struct ht_record *record)
{
    const struct visitor *visitor = context;
    struct ht_record copy = *record;
    const bool known =
        ht_record_from_kernel(record) && ht_events_identify(&visitor->recording->events, &copy);

    return visitor->visit(visitor->context, known ? &copy : record);
}

bool ht_recording_each_record(const struct ht_recording *recording, ht_record_fn *visit,
                              void *context, struct ht_error *err)
{
    struct ht_walk walk = {
        .name = recording->facts.name,
        .notices = recording->notices,
        .visit = visit_identified,
        .context = &(struct visitor){recording, visit, context},
        .position = recording->data_position,
    };
    size_t used;
    const bool done = ht_walk_feed(&walk, recording->data, true, &used, err);

    ht_walk_release(&walk);
    return done;
}

const struct ht_recorded_event *ht_recording_event(const struct ht_recording *recording,
                                                   uint64_t id)
{
    const struct ht_recorded_id *found = ht_events_find(&recording->events, id);

    return found ? &recording->events.list[found->event] : NULL;
}

bool ht_recording_time_from_counter(const struct ht_recording *recording, uint64_t counter,
                                    uint64_t *nanoseconds)
{
    const struct ht_recording_facts *facts = &recording->facts;

    if (facts->time_source == HT_TIME_SOURCE_KERNEL)
        *nanoseconds = ht_time_from_counter(&facts->time_conversion, counter);
    else if (facts->time_source == HT_TIME_SOURCE_PAIRS)
        *nanoseconds =
            ht_time_pairs_from_counter(facts->time_pairs, arrlenu(facts->time_pairs), counter);
    return facts->time_source != HT_TIME_SOURCE_NONE;
}

bool ht_recording_time_to_counter(const struct ht_recording *recording, uint64_t nanoseconds,
                                  uint64_t *counter)
{
    const struct ht_recording_facts *facts = &recording->facts;

    if (facts->time_source == HT_TIME_SOURCE_KERNEL)
        *counter = ht_time_to_counter(&facts->time_conversion, nanoseconds);
    else if (facts->time_source == HT_TIME_SOURCE_PAIRS)
        *counter =
            ht_time_pairs_to_counter(facts->time_pairs, arrlenu(facts->time_pairs), nanoseconds);
    return facts->time_source != HT_TIME_SOURCE_NONE;
}
