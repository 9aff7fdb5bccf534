#include "tools/decode/views/calls/playback.h"

#include <inttypes.h>

static bool take_flow(void *context, struct ht_flow *flow, struct ht_error *err)
{
    const struct playback *playback = context;

    ht_timeline_follow(playback->timeline, flow);
    return !playback->out || !ferror(playback->out) || ht_fail(err, "cannot write the output");
}

static bool take_sample(void *context, const struct ht_sample *sample,
                        HT_UNUSED struct ht_error *err)
{
    const struct playback *playback = context;

    if (playback->sample)
        playback->sample(playback->context, sample);
    return true;
}

/* Samples cut the flow into parts, so each run takes them, and the runs see the same. */
static struct ht_consumer consumer_of(struct playback *playback)
{
    return (struct ht_consumer){playback, take_flow, take_sample, .count_loosely = true};
}

bool playback_survey(struct playback *playback, struct ht_error *err)
{
    const struct ht_consumer consumer = consumer_of(playback);

    ht_timeline_start(playback->timeline, NULL);
    if (!job_run(playback->job, playback->capture, &consumer, NULL, err))
        return false;
    ht_timeline_finish(playback->timeline);
    if (playback->job->function && !ht_timeline_facts(playback->timeline)->calls)
        return ht_fail(err, "no function named \"%s\" was traced; decode report lists the names",
                       playback->job->function);
    return true;
}

bool playback_run(struct playback *playback, const struct ht_timeline_player *player,
                  struct ht_error *err)
{
    const struct ht_consumer consumer = consumer_of(playback);
    HT_AUTO_TOTALS struct ht_totals totals = {0};

    ht_timeline_start(playback->timeline, player);
    if (!job_decode(playback->job, playback->capture, &consumer, &totals, err))
        return false;
    ht_timeline_finish(playback->timeline);
    return true;
}

char *thread_label(const struct ht_history *history, const struct ht_traced_thread *thread)
{
    const int32_t tid = thread->id.tid;

    if (tid > 0)
        return ht_format("%s %" PRId32, ht_history_comm(history, tid, UINT64_MAX), tid);
    if (thread->cpu != HT_UNKNOWN_ID)
        return ht_format("CPU %" PRId32 "%s", thread->cpu, tid ? "" : ", idle");
    return ht_format("stream %" PRIu32, thread->stream);
}

struct ht_figure duration_figure(enum ht_time_quality clock, uint64_t duration)
{
    struct ht_figure figure = ht_duration(duration);

    if (clock < HT_TIME_INTERPOLATED)
        snprintf(figure.text, sizeof(figure.text), "%.18s %s", ht_count(duration).text,
                 clock ? "ticks" : "instructions");
    return figure;
}
