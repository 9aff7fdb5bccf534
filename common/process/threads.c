#include "common/process/threads.h"

#include "common/base/containers.h"
#include "common/base/text.h"

struct identity {
    uint64_t since;
    const char *comm;
    int32_t pid;
    bool named; /* by a record, and not just after its number */
};

struct slice {
    uint64_t since;
    struct ht_thread thread;
};

struct cpu {
    int32_t key;
    struct slice *slices;
    uint64_t left_at; /* when the last slice's thread gave way to an unknown one, or 0 */
};

struct ht_threads {
    struct {
        int32_t key;
        struct identity *value;
    } * by_tid;
    struct cpu *cpus;
    struct {
        char *key;
        bool value;
    } * names;
};

static const char *intern(struct ht_threads *threads, const char *name)
{
    if (shgeti(threads->names, name) < 0)
        shput(threads->names, name, true);
    return shgetp(threads->names, name)->key;
}

struct ht_threads *ht_threads_new(void)
{
    struct ht_threads *threads = HT_NEW(struct ht_threads);

    sh_new_strdup(threads->names);
    /* A lookup in a table that does not exist yet would allocate. */
    hmdefault(threads->by_tid, NULL);
    hmdefaults(threads->cpus, (struct cpu){0});
    ht_threads_name(threads, 0, (struct ht_thread){0, 0}, "swapper");
    return threads;
}

void ht_threads_free(struct ht_threads *threads)
{
    for (size_t i = 0; i < hmlenu(threads->by_tid); i++)
        arrfree(threads->by_tid[i].value);
    for (size_t i = 0; i < hmlenu(threads->cpus); i++)
        arrfree(threads->cpus[i].slices);
    hmfree(threads->by_tid);
    hmfree(threads->cpus);
    shfree(threads->names);
    free(threads);
}

/* Before a thread's first record, that record is the best guess. */
static const struct identity *identity_at(const struct ht_threads *threads, int32_t tid,
                                          uint64_t time)
{
    __auto_type table = threads->by_tid;
    ptrdiff_t slot;
    const struct identity *all = hmget_ts(table, tid, slot);
    const size_t begun = HT_PARTITION_POINT(i, arrlenu(all), all[i].since <= time);

    return all ? &all[begun ? begun - 1 : 0] : NULL;
}

static void become(struct ht_threads *threads, int32_t tid, struct identity identity)
{
    struct identity *all = hmget(threads->by_tid, tid);

    if (!identity.named) {
        HT_AUTO_FREE char *number = ht_format(":%d", tid);
        identity.comm = intern(threads, number);
    }
    if (all)
        identity.since = HT_MAX(identity.since, arrlast(all).since);
    arrput(all, identity);
    hmput(threads->by_tid, tid, all);
}

void ht_threads_see(struct ht_threads *threads, uint64_t time, struct ht_thread thread)
{
    struct identity *all = hmget(threads->by_tid, thread.tid);

    if (all && arrlast(all).pid == HT_UNKNOWN_ID)
        arrlast(all).pid = thread.pid;
    else if (!all && thread.tid != HT_UNKNOWN_ID)
        become(threads, thread.tid, (struct identity){.since = time, .pid = thread.pid});
}

void ht_threads_fork(struct ht_threads *threads, uint64_t time, struct ht_thread parent,
                     struct ht_thread child)
{
    const struct identity *from = identity_at(threads, parent.tid, time);

    become(threads, child.tid,
           (struct identity){time, from ? from->comm : NULL, child.pid, from && from->named});
}

void ht_threads_name(struct ht_threads *threads, uint64_t time, struct ht_thread thread,
                     const char *comm)
{
    HT_AUTO_FREE char *printable = ht_printable(comm);

    become(threads, thread.tid,
           (struct identity){time, intern(threads, printable), thread.pid, true});
}

void ht_threads_switch(struct ht_threads *threads, uint64_t time, int32_t number,
                       struct ht_thread next)
{
    if (hmgeti(threads->cpus, number) < 0)
        hmputs(threads->cpus, (struct cpu){.key = number});
    struct cpu *cpu = hmgetp(threads->cpus, number);

    if (cpu->slices)
        time = HT_MAX(time, arrlast(cpu->slices).since);
    if (next.tid == HT_UNKNOWN_ID) {
        cpu->left_at = cpu->left_at ?: time;
        return;
    }
    /* Trace runs on a little after a switch-out record and starts a little before a switch-in, and
     * nothing is traced in between. So the two threads meet half way. */
    if (cpu->left_at && cpu->left_at < time)
        time -= (time - cpu->left_at) / 2;
    cpu->left_at = 0;
    if (!cpu->slices || memcmp(&arrlast(cpu->slices).thread, &next, sizeof(next)) != 0)
        arrput(cpu->slices, ((struct slice){time, next}));
}

int32_t ht_threads_pid(const struct ht_threads *threads, int32_t tid, uint64_t time)
{
    const struct identity *identity = identity_at(threads, tid, time);

    return identity ? identity->pid : HT_UNKNOWN_ID;
}

const char *ht_threads_comm(const struct ht_threads *threads, int32_t tid, uint64_t time)
{
    const struct identity *identity = identity_at(threads, tid, time);

    return identity ? identity->comm : ":-1";
}

struct ht_thread ht_threads_running(const struct ht_threads *threads, int32_t cpu, uint64_t time,
                                    uint64_t *until)
{
    struct cpu *table = threads->cpus;
    ptrdiff_t slot;
    const struct slice *slices = hmgetp_ts(table, cpu, slot)->slices;
    const size_t count = arrlenu(slices);
    const size_t begun = HT_PARTITION_POINT(i, count, i == 0 || slices[i].since <= time);

    if (until)
        *until = begun < count ? slices[begun].since : UINT64_MAX;
    return begun ? slices[begun - 1].thread : (struct ht_thread){HT_UNKNOWN_ID, HT_UNKNOWN_ID};
}
