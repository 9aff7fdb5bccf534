#include "common/flow/pool.h"

#include <pthread.h>

#include "common/flow/itinerary.h"

enum {
    TASKS_AHEAD_PER_JOB = 3
};

struct member {
    struct ht_pool *pool;
    struct ht_worker *worker;
    pthread_t thread;
    bool running;
};

struct ht_pool {
    struct ht_work *work;
    bool ordered;
    struct member *members; /* the first is the caller */
    size_t member_count;

    pthread_mutex_t cutting; /* guards the next four; taken before `lock` */
    struct ht_itinerary *itinerary;
    uint64_t segments_cut;
    struct ht_error *failure; /* while counting: that of the earliest segment that failed */
    uint64_t failed_segment;

    pthread_mutex_t lock; /* guards the rest, and the tasks' states */
    pthread_cond_t changed;
    /* Those not yet released, in the order of the itinerary. */
    TAILQ_HEAD(, ht_pool_task) tasks;
    TAILQ_HEAD(, ht_pool_task) unstarted;
    struct ht_pool_task *upcoming; /* the first that ht_pool_next has not returned */
    size_t ahead;
    bool exhausted;
};

static void free_task(const struct ht_pool *pool, struct ht_pool_task *task)
{
    if (task->segment)
        pool->work->capture->arch->segment_free(task->segment);
    if (task->table)
        ht_block_table_drop(task->table);
    ht_batch_queue_release(&task->batches);
    free(task->failure);
    free(task);
}

/* Called and left with `lock` held, like the next two. */
static void cut_task(struct ht_pool *pool)
{
    pthread_mutex_unlock(&pool->lock);
    pthread_mutex_lock(&pool->cutting);
    struct ht_segment *segment = ht_itinerary_next(pool->itinerary);
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->cutting);

    if (!segment) {
        pool->exhausted = true;
        return;
    }
    struct ht_pool_task *task = HT_NEW(struct ht_pool_task);
    *task = (struct ht_pool_task){segment->stream, segment->not_before, .segment = segment};
    TAILQ_INSERT_TAIL(&pool->tasks, task, among_all);
    TAILQ_INSERT_TAIL(&pool->unstarted, task, among_unstarted);
    pool->upcoming = pool->upcoming ?: task;
}

static void decode_task(const struct member *member, struct ht_pool_task *task)
{
    struct ht_pool *pool = member->pool;
    struct ht_error err;

    task->started = true;
    TAILQ_REMOVE(&pool->unstarted, task, among_unstarted);
    pthread_mutex_unlock(&pool->lock);
    if (!ht_worker_decode(member->worker, task->segment, &task->batches, &err))
        task->failure = ht_copy(&err, sizeof(err));
    task->table = ht_block_table_hold(ht_worker_table(member->worker));
    pool->work->capture->arch->segment_free(HT_STEAL(task->segment));
    pthread_mutex_lock(&pool->lock);
    task->done = true;
    pthread_cond_broadcast(&pool->changed);
}

/* Does some work that nobody waits for yet, or else waits for a change. */
static void work_ahead(const struct member *member)
{
    struct ht_pool *pool = member->pool;

    if (pool->ahead < TASKS_AHEAD_PER_JOB * (size_t)pool->work->options->jobs) {
        struct ht_pool_task *task = TAILQ_FIRST(&pool->unstarted);
        if (task) {
            task->ahead = true;
            pool->ahead++;
            decode_task(member, task);
            return;
        }
        if (!pool->exhausted) {
            cut_task(pool);
            return;
        }
    }
    pthread_cond_wait(&pool->changed, &pool->lock);
}

static void count_segments(const struct member *member)
{
    struct ht_pool *pool = member->pool;
    struct ht_segment *segment;
    struct ht_error err;

    pthread_mutex_lock(&pool->cutting);
    while (!pool->failure && (segment = ht_itinerary_next(pool->itinerary))) {
        const uint64_t number = pool->segments_cut++;
        pthread_mutex_unlock(&pool->cutting);
        const bool decoded = ht_worker_decode(member->worker, segment, NULL, &err);
        pool->work->capture->arch->segment_free(segment);
        pthread_mutex_lock(&pool->cutting);
        if (!decoded && (!pool->failure || number < pool->failed_segment)) {
            free(pool->failure);
            pool->failure = ht_copy(&err, sizeof(err));
            pool->failed_segment = number;
        }
    }
    pthread_mutex_unlock(&pool->cutting);
}

static void *serve(void *argument)
{
    const struct member *member = argument;
    struct ht_pool *pool = member->pool;

    if (!pool->ordered) {
        count_segments(member);
        return NULL;
    }
    pthread_mutex_lock(&pool->lock);
    while (!pool->work->cancelled)
        work_ahead(member);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct ht_pool *ht_pool_new(struct ht_work *work, bool ordered)
{
    struct ht_pool *pool = HT_NEW(struct ht_pool);
    const size_t jobs = work->options->jobs;

    *pool = (struct ht_pool){
        .work = work,
        .ordered = ordered,
        .members = ht_allocate(jobs, sizeof(struct member)),
        .cutting = PTHREAD_MUTEX_INITIALIZER,
        .itinerary = ht_itinerary_new(work->capture, work->options),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    TAILQ_INIT(&pool->tasks);
    TAILQ_INIT(&pool->unstarted);
    for (uint32_t i = 0; i < jobs; i++) {
        struct member *member = &pool->members[pool->member_count++];
        *member = (struct member){.pool = pool, .worker = ht_worker_new(work, i)};
        /* A thread that cannot start only makes the run slower. */
        member->running = i && pthread_create(&member->thread, NULL, serve, member) == 0;
    }
    return pool;
}

static void join_threads(const struct ht_pool *pool)
{
    for (size_t i = 0; i < pool->member_count; i++) {
        if (pool->members[i].running)
            pthread_join(pool->members[i].thread, NULL);
        pool->members[i].running = false;
    }
}

void ht_pool_finish(struct ht_pool *pool, struct ht_totals *totals)
{
    pthread_mutex_lock(&pool->lock);
    pool->work->cancelled = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    join_threads(pool);

    for (size_t i = 0; i < pool->member_count; i++)
        ht_worker_finish(pool->members[i].worker, totals);
    for (struct ht_pool_task *task = TAILQ_FIRST(&pool->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, among_all);
        free_task(pool, task);
    }
    ht_itinerary_free(pool->itinerary);
    free(pool->members);
    free(pool->failure);
    free(pool);
}

bool ht_pool_count(struct ht_pool *pool, struct ht_error *err)
{
    count_segments(&pool->members[0]);
    join_threads(pool);
    if (pool->failure)
        *err = *pool->failure;
    return !pool->failure;
}

struct ht_pool_task *ht_pool_next(struct ht_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->upcoming && !pool->exhausted)
        cut_task(pool);
    struct ht_pool_task *task = pool->upcoming;
    if (task)
        pool->upcoming = TAILQ_NEXT(task, among_all);
    pthread_mutex_unlock(&pool->lock);
    return task;
}

bool ht_pool_await(struct ht_pool *pool, struct ht_pool_task *task, struct ht_error *err)
{
    pthread_mutex_lock(&pool->lock);
    if (!task->started)
        decode_task(&pool->members[0], task);
    while (!task->done)
        work_ahead(&pool->members[0]);
    pool->ahead -= task->ahead;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);

    if (task->failure)
        *err = *task->failure;
    return !task->failure;
}

void ht_pool_release(struct ht_pool *pool, struct ht_pool_task *task)
{
    pthread_mutex_lock(&pool->lock);
    TAILQ_REMOVE(&pool->tasks, task, among_all);
    pthread_mutex_unlock(&pool->lock);
    free_task(pool, task);
}
