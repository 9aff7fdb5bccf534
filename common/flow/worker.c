#include "common/flow/worker.h"

#include "common/flow/tally.h"
#include "common/flow/verify.h"
#include "common/flow/walker_control.h"

struct amount {
    uint64_t steps;
    uint64_t events;
};

/* One engine's go at one segment. */
struct pass {
    enum ht_engine_kind engine;
    struct amount skip; /* what the tuned engine had made before it gave up */
    struct amount made;
    struct ht_verifier *verifier;
    struct ht_batch_queue *queue;
    bool counted;
    bool failed;
    struct ht_error *err;
};

struct ht_worker {
    const struct ht_work *work;
    uint32_t number;
    struct ht_block_table *table;
    struct ht_walker *walker;
    void *engines[HT_ENGINE_KINDS];
    struct ht_tally tally;
    struct pass *pass;
};

struct ht_worker *ht_worker_new(const struct ht_work *work, uint32_t number)
{
    struct ht_worker *worker = HT_NEW(struct ht_worker);

    *worker = (struct ht_worker){work, number, .tally.by_thread = work->by_thread};
    return worker;
}

static void skip_front(struct amount *skip, struct ht_flow *batch)
{
    for (; skip->events && batch->next_event != batch->end_event; skip->events--) {
        const struct ht_flow_event *event = batch->next_event++;
        if (event->kind == HT_EVENT_TIME) {
            batch->time = event->value;
            batch->quality = event->quality;
        }
    }
    const uint32_t most =
        batch->next_event != batch->end_event ? batch->next_event->position : batch->end_step;
    batch->next_step = (uint32_t)HT_MIN(skip->steps, most);
    skip->steps -= batch->next_step;
}

static void deliver(void *context, struct ht_flow *batch)
{
    struct ht_worker *worker = context;
    struct pass *pass = worker->pass;

    pass->made.steps += batch->end_step;
    pass->made.events += (uint64_t)(batch->end_event - batch->next_event);
    skip_front(&pass->skip, batch);
    if (pass->failed || ht_flow_is_empty(batch))
        return;
    if (pass->counted)
        ht_tally_add(&worker->tally, worker->table, pass->engine, batch);
    pass->failed = (pass->verifier && !ht_verify(pass->verifier, batch, pass->err)) ||
                   (pass->queue && !ht_batch_queue_put(pass->queue, batch, pass->err));
}

static void retire_table(struct ht_worker *worker)
{
    if (!worker->table)
        return;
    ht_tally_settle(&worker->tally, worker->table);
    for (size_t kind = 0; kind < HT_ENGINE_KINDS; kind++)
        if (worker->engines[kind])
            worker->work->capture->arch->engines[kind].destroy(HT_STEAL(worker->engines[kind]));
    ht_walker_free(HT_STEAL(worker->walker));
    ht_block_table_drop(HT_STEAL(worker->table));
}

static void renew_table(struct ht_worker *worker)
{
    const struct ht_work *work = worker->work;

    retire_table(worker);
    worker->table = ht_block_table_new(worker->number, work->capture->arch->instruction,
                                       work->capture->history);
    worker->walker = ht_walker_new(&(struct ht_walker_setup){
        worker->table, &work->options->selection, &work->cancelled, work->capture->notices,
        work->trail, work->timed, deliver, worker});
}

/* False where the engine gave up, or the pass failed. */
static bool run_pass(struct ht_worker *worker, const struct ht_segment *segment, struct pass *pass)
{
    const struct ht_capture *capture = worker->work->capture;
    const struct ht_engine_ops *ops = &capture->arch->engines[pass->engine];
    void **engine = &worker->engines[pass->engine];

    if (!*engine && !(*engine = ops->create(capture->trace, worker->walker, pass->err))) {
        pass->failed = true;
        return false;
    }
    worker->pass = pass;
    ht_walker_start(worker->walker, segment);
    const bool covered = ops->decode(*engine, segment);
    ht_walker_flush(worker->walker);
    worker->pass = NULL;
    return covered && !pass->failed;
}

/* The tuned engine where it is wanted, and the reference engine for whatever that leaves. */
static bool decode(struct ht_worker *worker, const struct ht_segment *segment, bool tuned,
                   struct pass pass)
{
    pass.engine = HT_ENGINE_TUNED;
    if (tuned && (run_pass(worker, segment, &pass) || pass.failed))
        return !pass.failed;
    pass.engine = HT_ENGINE_REFERENCE;
    pass.skip = pass.made;
    run_pass(worker, segment, &pass);
    return !pass.failed;
}

static bool verify(struct ht_worker *worker, const struct ht_segment *segment, struct pass pass)
{
    struct ht_verifier verifier = {0};

    pass.verifier = &verifier;
    const bool equal = decode(worker, segment, false,
                              (struct pass){.queue = &verifier.expected, .err = pass.err}) &&
                       decode(worker, segment, true, pass) && ht_verify(&verifier, NULL, pass.err);
    ht_batch_queue_release(&verifier.expected);
    /* Engines that were told to stop do so at different places. */
    return equal || worker->work->cancelled;
}

bool ht_worker_decode(struct ht_worker *worker, const struct ht_segment *segment,
                      struct ht_batch_queue *queue, struct ht_error *err)
{
    const enum ht_engine_choice choice = worker->work->options->engine;
    const bool tuned = segment->tunable && choice != HT_CHOOSE_REFERENCE;
    const struct pass pass = {.queue = queue, .counted = true, .err = err};

    if (!worker->walker || ht_walker_worn(worker->walker))
        renew_table(worker);
    if (worker->work->trail)
        ht_exec_trail_next_segment(worker->work->trail, segment);
    worker->tally.totals.segments++;
    return tuned && choice == HT_CHOOSE_VERIFY ? verify(worker, segment, pass)
                                               : decode(worker, segment, tuned, pass);
}

struct ht_block_table *ht_worker_table(const struct ht_worker *worker)
{
    return worker->table;
}

void ht_worker_finish(struct ht_worker *worker, struct ht_totals *totals)
{
    retire_table(worker);
    ht_totals_absorb(totals, &worker->tally.totals);
    ht_tally_release(&worker->tally);
    free(worker);
}
