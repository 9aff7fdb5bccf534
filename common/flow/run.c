#include "common/flow/run.h"

#include "common/flow/merge.h"

/* Whether a thread's flow may be spread over several rings, which only time puts in order. */
static bool has_several_rings(const struct ht_capture *capture)
{
    return capture->facts && arrlenu(capture->facts->rings) > 1;
}

static uint64_t count_samples(const struct ht_capture *capture,
                              const struct ht_selection *selection)
{
    const uint64_t all = capture->facts ? capture->facts->samples : 0;
    uint64_t selected = 0;

    if (!ht_selection_is_partial(selection))
        return all;
    for (uint64_t number = 0; number < all; number++) {
        struct ht_sample sample;
        ht_recording_sample(capture->recording, number, &sample);
        selected += ht_selects(selection, sample.thread.tid, sample.cpu, sample.time);
    }
    return selected;
}

static bool check_time(const struct ht_capture *capture, struct ht_selection *selection,
                       struct ht_error *err)
{
    const struct ht_recording_facts *facts = capture->facts;
    const struct ht_trace *trace = capture->trace;
    const bool in_ticks = trace && trace->timed && trace->in_ticks;

    if (facts && (trace ? !trace->timed : facts->samples && !facts->last_time))
        return ht_fail(err, "--time needs timestamps, and %s holds %s without any", facts->name,
                       trace ? "trace" : "samples");
    if (selection->in_shares && (!facts || !facts->last_time || in_ticks || capture->input.live))
        return ht_fail(err,
                       "a share in --time needs a finished recording whose records and trace are "
                       "on one clock; give START,STOP");
    if (selection->in_shares)
        ht_selection_place(selection, (struct ht_time_range){facts->first_time, facts->last_time});
    if (in_ticks)
        ht_warn(capture->notices, "the trace's time is in ticks, so a second in --time stands for "
                                  "1,000,000,000 of them");
    return true;
}

bool ht_run(struct ht_capture *capture, const struct ht_run_options *given,
            const struct ht_consumer *consumer, struct ht_totals *totals, struct ht_error *err)
{
    struct ht_run_options options = *given;
    if (options.selection.by_time && !check_time(capture, &options.selection, err))
        return false;

    HT_AUTO(ht_exec_trail_free) struct ht_exec_trail *trail = ht_exec_trail_new(capture);
    options.jobs = capture->trace && !trail ? HT_MAX(options.jobs, 1) : 1;
    const bool ordered = consumer->flow;
    struct ht_work work = {
        .capture = capture,
        .options = &options,
        .trail = trail,
        .timed = ordered && (!consumer->untimed || has_several_rings(capture)),
        .by_thread = consumer->count_by_thread,
    };
    struct ht_pool *pool = ht_pool_new(&work, ordered);

    err->kind = HT_ERROR_NONE;
    const bool whole = ordered ? ht_merge(pool, &work, consumer, err)
                               : ht_pool_count(pool, err) && ht_merge(NULL, &work, consumer, err);
    ht_pool_finish(pool, totals);
    totals->samples += count_samples(capture, &options.selection);
    if (!consumer->count_loosely)
        ht_totals_merge_blocks(totals);
    return whole || err->kind == HT_ERROR_NONE;
}
