/* Decodes one segment after another on one thread: picks the engine, and counts what it makes. */
#pragma once

#include "common/flow/batch_queue.h"
#include "common/flow/block_table.h"
#include "common/flow/exec_trail.h"
#include "common/flow/run.h"

struct ht_worker;

/* What all workers of a run share. It is borrowed for their lives. */
struct ht_work {
    const struct ht_capture *capture;
    const struct ht_run_options *options;
    struct ht_exec_trail *trail; /* or NULL; with one, there is one job */
    bool timed;
    bool by_thread;
    atomic_bool cancelled;
};

struct ht_worker *ht_worker_new(const struct ht_work *work, uint32_t number);
/* The batches go into `queue`, unless that is NULL. */
bool ht_worker_decode(struct ht_worker *worker, const struct ht_segment *segment,
                      struct ht_batch_queue *queue, struct ht_error *err);
/* The table that the last segment's batches refer to. */
struct ht_block_table *ht_worker_table(const struct ht_worker *worker);
/* Adds its counts to `totals`, and frees it. */
void ht_worker_finish(struct ht_worker *worker, struct ht_totals *totals);
