#include "common/flow/run.h"

#include "common/flow/merge.h"

/* Whether a thread's flow may be spread over several rings, which only time puts in order. */
static bool has_cpu_rings(const struct ht_capture *capture)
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

bool ht_run(struct ht_capture *capture, const struct ht_run_options *options,
            const struct ht_consumer *consumer, struct ht_totals *totals, struct ht_error *err)
{
    const bool ordered = consumer->flow;
    struct ht_work work = {
        .capture = capture,
        .options = options,
        .timed = ordered && (!consumer->untimed || has_cpu_rings(capture)),
        .by_thread = consumer->count_by_thread,
    };
    struct ht_pool *pool = ht_pool_new(&work, ordered);

    err->kind = HT_ERROR_NONE;
    const bool whole = ordered ? ht_merge(pool, &work, consumer, err)
                               : ht_pool_count(pool, err) && ht_merge(NULL, &work, consumer, err);
    ht_pool_finish(pool, totals);
    totals->samples += count_samples(capture, &options->selection);
    if (!consumer->count_loosely)
        ht_totals_merge_blocks(totals);
    return whole || err->kind == HT_ERROR_NONE;
}
