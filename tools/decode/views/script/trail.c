#include "tools/decode/views/script/trail.h"

struct thread_trail *trails_find(struct trails *trails, int32_t tid)
{
    return hmget(trails->threads, (int64_t)tid);
}

struct thread_trail *trails_enter(struct trails *trails, const struct ht_flow *flow)
{
    /* The idle task, like trace without threads, is a different one in each stream. */
    const int64_t key = flow->thread.tid > 0 ? flow->thread.tid : -(int64_t)flow->stream;
    struct thread_trail *trail = hmget(trails->threads, key);

    if (!trail) {
        trail = HT_NEW(struct thread_trail);
        hmput(trails->threads, key, trail);
    }
    trail->flow = *flow;
    return trail;
}

void trails_add_branch(const struct trails *trails, struct thread_trail *trail, uint64_t from,
                       uint64_t to)
{
    if (arrlenu(trail->branches) == 2 * trails->most_branches)
        arrdeln(trail->branches, 0, trails->most_branches);
    arrput(trail->branches, ((struct branch_record){from, to, 0}));
}

uint32_t trails_depth(const struct trails *trails, const struct thread_trail *trail)
{
    size_t depth = 0;
    const struct ht_frame *open = ht_stacks_frames(trails->stacks, &trail->flow, &depth);
    uint32_t calls = 0;

    for (size_t i = 1; i < depth && calls < HT_DEFAULT_MAX_STACK; i++)
        calls += !(open[i].flags & HT_FRAME_TAIL);
    return calls;
}

static void add_frame(struct trails *trails, struct ht_space space, uint64_t address)
{
    const struct ht_region *region = ht_history_region(trails->history, space, address);
    const bool is_return = arrlenu(trails->frames) > 0;
    const struct ht_stack_frame frame = {address, region,
                                         region ? ht_region_offset(region, address) - is_return : 0,
                                         region && region->kernel};

    if (!is_return || arrlast(trails->frames).kernel != frame.kernel)
        arrput(trails->callchain, frame.kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
    arrput(trails->callchain, address);
    arrput(trails->frames, frame);
}

static void attach_frames(struct trails *trails, const struct thread_trail *trail,
                          struct entry *entry, size_t most)
{
    size_t depth = 0;
    const struct ht_frame *open = ht_stacks_frames(trails->stacks, &trail->flow, &depth);

    arrsetlen(trails->frames, (size_t){0});
    arrsetlen(trails->callchain, (size_t){0});
    add_frame(trails, entry->space, entry->sample.ip);
    while (depth-- > 0 && arrlenu(trails->frames) < most)
        if (open[depth].return_address && !(open[depth].flags & HT_FRAME_TAIL))
            add_frame(trails, entry->space, open[depth].return_address);

    entry->frames = trails->frames;
    entry->frame_count = arrlenu(trails->frames);
    entry->sample.callchain = (struct ht_bytes){(const uint8_t *)trails->callchain,
                                                arrlenu(trails->callchain) * sizeof(uint64_t)};
}

void trails_attach(struct trails *trails, const struct thread_trail *trail, struct entry *entry,
                   size_t frames, size_t branches)
{
    if (frames)
        attach_frames(trails, trail, entry, frames);
    if (!branches)
        return;
    arrsetlen(trails->branches, (size_t){0});
    for (size_t i = arrlenu(trail->branches); i-- > 0 && arrlenu(trails->branches) < branches;)
        arrput(trails->branches, trail->branches[i]);
    entry->sample.branches =
        (struct ht_bytes){(const uint8_t *)trails->branches,
                          arrlenu(trails->branches) * sizeof(struct branch_record)};
}

void trails_release(struct trails *trails)
{
    for (size_t i = 0; i < hmlenu(trails->threads); i++) {
        arrfree(trails->threads[i].value->branches);
        free(trails->threads[i].value);
    }
    hmfree(trails->threads);
    arrfree(trails->frames);
    arrfree(trails->callchain);
    arrfree(trails->branches);
    if (trails->stacks)
        ht_stacks_free(trails->stacks);
}
