/* Decodes a capture on several threads, and feeds a view. */
#pragma once

#include "common/capture/capture.h"
#include "common/flow/selection.h"
#include "common/flow/totals.h"

enum ht_engine_choice {
    HT_CHOOSE_AUTO,
    HT_CHOOSE_REFERENCE,
    HT_CHOOSE_VERIFY,
};

enum {
    HT_MOST_JOBS = 256
};

struct ht_run_options {
    enum ht_engine_choice engine;
    unsigned jobs;
    struct ht_selection selection;
    /* May be NULL. Called now and then, by one thread at a time. */
    void (*progress)(uint64_t done_bytes, uint64_t all_bytes);
};

/* A view that only counts leaves both functions NULL and reads the totals. Otherwise they are
 * called on the caller's thread: streams and samples merged in time order, and untimed trace in the
 * order of the input. Returning false ends the run; it has failed unless err->kind is
 * HT_ERROR_NONE. */
struct ht_consumer {
    void *context;
    bool (*flow)(void *context, struct ht_flow *flow, struct ht_error *err);
    bool (*sample)(void *context, const struct ht_sample *sample, struct ht_error *err);
    /* Keep threads apart in totals->blocks. */
    bool count_by_thread;
    /* Leave totals->blocks unsorted and unmerged, which is quicker. */
    bool count_loosely;
    /* The view looks at each thread by itself and at no time, so flow may come in long stretches
     * without time, cycle or sync events. */
    bool untimed;
};

/* Adds to `totals`, which starts zeroed and which the caller releases. */
bool ht_run(struct ht_capture *capture, const struct ht_run_options *given,
            const struct ht_consumer *consumer, struct ht_totals *totals, struct ht_error *err);
