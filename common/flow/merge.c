#include "common/flow/merge.h"

#include "common/base/heap.h"

/* Segments that wait behind another of their stream. Start times that say little would otherwise
 * draw in the whole trace before any of it could be shown. */
enum {
    MOST_WAITING_TASKS = 256
};

struct stream {
    struct ht_pool_task *first; /* being read */
    struct ht_pool_task *last;
    bool awaited;
    struct ht_flow *batch; /* what is left of it */
    uint64_t time;
    enum ht_time_quality quality;
};

struct merge {
    struct ht_pool *pool;
    const struct ht_work *work;
    const struct ht_consumer *consumer;
    struct stream *streams;       /* a vector, by number */
    struct ht_heap_entry *active; /* those that have a task */
    struct ht_pool_task *upcoming;
    uint64_t admitted;
    size_t waiting;

    uint64_t next_sample;
    bool has_sample;
    struct ht_sample sample;
};

static void fetch_sample(struct merge *merge)
{
    const struct ht_capture *capture = merge->work->capture;
    struct ht_sample *sample = &merge->sample;

    merge->has_sample = false;
    while (!merge->has_sample && merge->consumer->sample && capture->facts &&
           merge->next_sample < capture->facts->samples) {
        ht_recording_sample(capture->recording, merge->next_sample++, sample);
        merge->has_sample = ht_selects(&merge->work->options->selection, sample->thread.tid,
                                       sample->cpu, sample->time);
    }
}

static void schedule(struct merge *merge, size_t number)
{
    const struct stream *stream = &merge->streams[number];

    ht_heap_push(&merge->active,
                 (struct ht_heap_entry){HT_MAX(stream->time, stream->first->not_before),
                                        stream->first->order, number});
}

static void admit(struct merge *merge)
{
    struct ht_pool_task *task = merge->upcoming;

    task->order = merge->admitted++;
    while (arrlenu(merge->streams) <= task->stream)
        arrput(merge->streams, (struct stream){0});

    struct stream *stream = &merge->streams[task->stream];
    if (stream->first) {
        stream->last->next_in_stream = task;
        merge->waiting++;
    } else {
        stream->first = task;
        schedule(merge, task->stream);
    }
    stream->last = task;
    merge->upcoming = ht_pool_next(merge->pool);
}

/* Leaves stream->batch NULL where its task has no more. */
static bool fetch_batch(struct merge *merge, struct stream *stream, struct ht_error *err)
{
    if (!stream->awaited && !ht_pool_await(merge->pool, stream->first, err))
        return false;
    stream->awaited = true;
    if (!ht_batch_queue_take(&stream->first->batches, &stream->batch, err))
        return false;

    if (!stream->batch) {
        struct ht_pool_task *next = stream->first->next_in_stream;
        ht_pool_release(merge->pool, stream->first);
        stream->first = next;
        stream->awaited = false;
        merge->waiting -= next != NULL;
    } else if (stream->batch->quality || stream->quality) {
        /* Until a segment gives a time of its own, the last one of its stream holds. */
        stream->time = HT_MAX(stream->time, stream->batch->time);
        stream->quality = stream->batch->quality ?: stream->quality;
    }
    return true;
}

/* Shows the stream's batch up to its first time after `limit`. */
static bool show_flow(const struct merge *merge, struct stream *stream, uint64_t limit,
                      struct ht_error *err)
{
    struct ht_flow *rest = stream->batch;
    struct ht_flow part = *rest;

    part.time = stream->time;
    part.quality = stream->quality;
    for (; rest->next_event != rest->end_event; rest->next_event++) {
        /* The queue lends the events for changing. */
        struct ht_flow_event *event = (struct ht_flow_event *)rest->next_event;
        if (event->kind != HT_EVENT_TIME)
            continue;
        if (HT_UNLIKELY(ht_time_jumps(event->value, stream->time)))
            ht_warn_of_time_jump(merge->work->capture->notices);
        stream->time = event->value = HT_MAX(event->value, stream->time);
        stream->quality = event->quality;
        if (event->value > limit) {
            part.end_step = event->position;
            break;
        }
    }
    part.end_event = rest->next_event;
    rest->next_step = part.end_step;
    if (ht_flow_is_empty(rest))
        stream->batch = NULL;
    return ht_flow_is_empty(&part) || merge->consumer->flow(merge->consumer->context, &part, err);
}

static bool advance_stream(struct merge *merge, uint64_t limit, struct ht_error *err)
{
    const size_t number = ht_heap_pop(merge->active).number;
    struct stream *stream = &merge->streams[number];

    /* Ties go as the heap would settle them, so that the order is the same wherever batches end. */
    if (arrlenu(merge->active))
        limit =
            HT_MIN(limit, merge->active[0].time - (merge->active[0].order < stream->first->order));
    if (!(stream->batch ? show_flow(merge, stream, limit, err) : fetch_batch(merge, stream, err)))
        return false;
    if (stream->first)
        schedule(merge, number);
    return true;
}

static bool merge_all(struct merge *merge, struct ht_error *err)
{
    while (merge->upcoming || arrlenu(merge->active) || merge->has_sample) {
        const bool admitting = merge->upcoming && merge->waiting < MOST_WAITING_TASKS;
        const uint64_t horizon = admitting ? merge->upcoming->not_before : UINT64_MAX;
        const uint64_t limit = HT_MIN(horizon, merge->has_sample ? merge->sample.time : UINT64_MAX);

        if (arrlenu(merge->active) && merge->active[0].time <= limit) {
            if (!advance_stream(merge, limit, err))
                return false;
        } else if (admitting && horizon == limit) {
            admit(merge);
        } else {
            if (!merge->consumer->sample(merge->consumer->context, &merge->sample, err))
                return false;
            fetch_sample(merge);
        }
    }
    return true;
}

bool ht_merge(struct ht_pool *pool, const struct ht_work *work, const struct ht_consumer *consumer,
              struct ht_error *err)
{
    struct merge merge = {pool, work, consumer, .upcoming = pool ? ht_pool_next(pool) : NULL};

    fetch_sample(&merge);
    const bool ended = merge_all(&merge, err);
    arrfree(merge.streams);
    arrfree(merge.active);
    return ended;
}
