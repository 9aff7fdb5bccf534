#include "common/flow/walker.h"

#include "common/flow/walker_control.h"

enum {
    BATCH_STEPS = 2048, /* stays in the first-level cache beside the engine's tables */
    BATCH_EVENTS = 256,
    SPACE_TAG_SHIFT = 8,
    /* Far below what a table or a tag can hold, so that no segment runs out of either. */
    WORN_BLOCKS = 1 << 19,
    WORN_SPACES = 1 << 16,
};

struct state {
    struct ht_walker walker;
    struct ht_walker_setup setup;
    struct ht_flow batch; /* its context, as of its first step */
    uint64_t time;
    uint64_t not_after;
    enum ht_time_quality quality;

    struct ht_space bare_space;
    bool follows_switches;
    bool on_sideband_clock; /* the engine has given a time in nanoseconds */
    uint64_t sideband_time;
    uint64_t sideband_until; /* when the thread or its space next changes */

    uint64_t steps_flushed;
    struct ht_flow_event last_gap;
    uint64_t steps_at_last_gap; /* UINT64_MAX before the segment's first gap */

    struct {
        struct ht_space key;
        uint32_t value;
    } * space_tags;

    struct ht_flow_event events[BATCH_EVENTS];
    ht_step steps[BATCH_STEPS + HT_WALKER_SLACK];
};

static struct state *state_of(struct ht_walker *walker)
{
    return (struct state *)walker;
}

struct ht_walker *ht_walker_new(const struct ht_walker_setup *setup)
{
    struct state *state = HT_NEW(struct state);

    state->setup = *setup;
    state->walker.out = state->steps;
    state->walker.limit = state->steps + BATCH_STEPS;
    state->walker.first_step = state->steps;
    state->walker.next_event = state->events;
    state->walker.event_limit = state->events + BATCH_EVENTS;
    state->walker.links = setup->table->links;
    state->walker.blocks = &setup->table->blocks;
    state->walker.timed = setup->timed;
    state->walker.follows_execs = setup->trail;
    return &state->walker;
}

void ht_walker_free(struct ht_walker *walker)
{
    hmfree(state_of(walker)->space_tags);
    free(walker);
}

bool ht_walker_worn(struct ht_walker *walker)
{
    const struct state *state = state_of(walker);

    return state->setup.table->count > WORN_BLOCKS || hmlenu(state->space_tags) > WORN_SPACES;
}

ht_step ht_walker_find(struct ht_walker *walker, uint64_t address, ht_isa isa)
{
    struct state *state = state_of(walker);
    struct ht_recent_block *first = &walker->recent[ht_walker_slot(address)];
    /* What is pushed out of a slot gets a second chance in the one beside it. */
    struct ht_recent_block *second = &walker->recent[ht_walker_slot(address) ^ 1];
    struct ht_recent_block found = *second;

    if (found.address != address || found.tag != (walker->space_tag | isa)) {
        found = (struct ht_recent_block){
            address, walker->space_tag | isa,
            ht_block_table_find(state->setup.table, state->batch.space, address, isa)};
        walker->links = state->setup.table->links;
    }
    if (first->tag)
        *second = *first;
    *first = found;
    return found.step;
}

ht_step ht_walker_cut(struct ht_walker *walker, ht_step step, uint64_t end)
{
    struct ht_block_table *table = state_of(walker)->setup.table;
    const ht_step cut = ht_block_table_cut(table, step, end);

    walker->links = table->links;
    return cut;
}

bool ht_walker_may_link(const struct ht_walker *walker, ht_step from, ht_step to)
{
    const struct ht_region *a = ht_block_of(walker->blocks, from)->region;
    const struct ht_region *b = ht_block_of(walker->blocks, to)->region;

    return to && (a == b || (a->bare_space && a->bare_space == b->bare_space));
}

const struct ht_region *ht_walker_region(struct ht_walker *walker, uint64_t address)
{
    const struct state *state = state_of(walker);

    return ht_history_region(state->setup.table->history, state->batch.space, address);
}

struct ht_bytes ht_walker_code(struct ht_walker *walker, uint64_t address)
{
    const struct ht_region *region = ht_walker_region(walker, address);

    return region ? ht_region_code(region, address) : (struct ht_bytes){NULL, 0};
}

void ht_walker_flush(struct ht_walker *walker)
{
    struct state *state = state_of(walker);
    struct ht_flow batch = state->batch;

    batch.end_step = (uint32_t)(walker->out - state->steps);
    batch.end_event = walker->next_event;
    if (!ht_flow_is_empty(&batch) &&
        ht_selects(state->setup.selection, batch.thread.tid, batch.cpu, batch.time))
        state->setup.deliver(state->setup.context, &batch);

    state->steps_flushed += (uint64_t)(walker->out - state->steps);
    walker->out = state->steps;
    walker->next_event = state->events;
    state->batch.time = state->time;
    state->batch.quality = state->quality;
    state->batch.sideband_time = state->sideband_time;
}

bool ht_walker_cancelled(const struct ht_walker *walker)
{
    return *((const struct state *)walker)->setup.cancelled;
}

static const struct ht_image *image_of(const struct ht_flow_event *gap)
{
    return gap->region ? gap->region->image : NULL;
}

bool ht_walker_note_gap(struct ht_walker *walker, struct ht_flow_event *gap)
{
    struct state *state = state_of(walker);
    const uint64_t steps = state->steps_flushed + (uint64_t)(state->walker.out - state->steps);

    gap->region = gap->address ? ht_walker_region(&state->walker, gap->address) : NULL;
    if (!gap->value && steps == state->steps_at_last_gap && gap->gap == state->last_gap.gap &&
        image_of(gap) == image_of(&state->last_gap))
        return false;
    state->last_gap = *gap;
    state->steps_at_last_gap = steps;
    return true;
}

static void tag_space(struct state *state)
{
    uint32_t tag = hmget(state->space_tags, state->batch.space);

    if (!tag) {
        tag = (uint32_t)(hmlenu(state->space_tags) + 1) << SPACE_TAG_SHIFT;
        hmput(state->space_tags, state->batch.space, tag);
    }
    state->walker.space_tag = tag;
}

static void set_deadline(struct state *state)
{
    const struct ht_selection *selection = state->setup.selection;
    uint64_t deadline = state->sideband_until;

    if (state->quality == HT_TIME_TICKS || state->setup.trail ||
        (state->bare_space.owner && !state->follows_switches))
        deadline = UINT64_MAX;
    else if (!state->on_sideband_clock)
        deadline = 0;
    if (selection->by_time && !state->quality)
        deadline = 0;
    else if (selection->by_time && state->time < selection->time.first)
        deadline = HT_MIN(deadline, selection->time.first);
    else if (selection->by_time && state->time <= selection->time.last &&
             selection->time.last < deadline)
        deadline = selection->time.last + 1;
    state->walker.deadline = deadline;
}

/* Asks the history whose code runs now. True if the space has changed. */
static bool consult_history(struct state *state, struct ht_thread thread)
{
    const struct ht_history *history = state->setup.table->history;
    uint64_t thread_until = UINT64_MAX;
    uint64_t space_until = UINT64_MAX;

    if (state->follows_switches) {
        const struct ht_thread running =
            ht_history_running(history, state->batch.cpu, state->sideband_time, &thread_until);
        if (running.tid != HT_UNKNOWN_ID)
            thread = running;
    }
    if (thread.pid == HT_UNKNOWN_ID && thread.tid != HT_UNKNOWN_ID)
        thread.pid = ht_history_pid(history, thread.tid, state->sideband_time);
    if (state->setup.trail)
        state->sideband_time = ht_exec_trail_time(state->setup.trail, thread.pid);
    const struct ht_space space =
        state->bare_space.owner
            ? state->bare_space
            : ht_history_space(history, thread.pid, state->sideband_time, &space_until);
    state->sideband_until = HT_MIN(thread_until, space_until);

    const bool new_space = memcmp(&space, &state->batch.space, sizeof(space)) != 0;
    if (new_space || memcmp(&thread, &state->batch.thread, sizeof(thread)) != 0) {
        ht_walker_flush(&state->walker);
        state->batch.thread = thread;
        state->batch.space = space;
        state->steps_at_last_gap = UINT64_MAX;
        tag_space(state);
    }
    return new_space;
}

void ht_walker_follow_execs(struct ht_walker *walker, struct ht_flow_event event)
{
    struct state *state = state_of(walker);

    if (ht_exec_trail_follow(state->setup.trail, state->batch.thread.pid, &event))
        consult_history(state, state->batch.thread);
}

bool ht_walker_set_time(struct ht_walker *walker, uint64_t time, enum ht_time_quality quality)
{
    struct state *state = state_of(walker);
    const struct ht_selection *selection = state->setup.selection;
    const bool first = !state->quality;
    bool new_space = false;

    if (HT_UNLIKELY(ht_time_jumps(state->not_after, time) || ht_time_jumps(time, state->time)))
        ht_warn_of_time_jump(state->setup.notices);
    if ((!first && time <= state->time) || ht_time_jumps(state->not_after, time))
        return false;
    const bool was_selected = ht_selects_time(selection, state->time, state->time);
    state->time = time;
    state->quality = quality;
    if (was_selected != ht_selects_time(selection, time, time))
        ht_walker_flush(walker);
    if (quality >= HT_TIME_INTERPOLATED && !state->setup.trail) {
        state->sideband_time = time;
        if (!state->on_sideband_clock || time >= state->sideband_until)
            new_space = consult_history(state, state->batch.thread);
        state->on_sideband_clock = true;
    }
    if (first || time >= walker->deadline)
        set_deadline(state);
    if (walker->timed)
        ht_walker_event(walker, (struct ht_flow_event){
                                    .kind = HT_EVENT_TIME, .quality = quality, .value = time});
    return new_space;
}

bool ht_walker_set_thread(struct ht_walker *walker, int32_t tid)
{
    struct state *state = state_of(walker);
    struct ht_thread thread = state->batch.thread;

    if (tid == thread.tid && !state->follows_switches)
        return false;
    if (tid != thread.tid)
        thread = (struct ht_thread){HT_UNKNOWN_ID, tid};
    state->follows_switches = false;
    const bool new_space = consult_history(state, thread);
    set_deadline(state);
    return new_space;
}

void ht_walker_start(struct ht_walker *walker, const struct ht_segment *segment)
{
    struct state *state = state_of(walker);

    state->batch = (struct ht_flow){
        .blocks = walker->blocks,
        .steps = state->steps,
        .next_event = state->events,
        .stream = segment->stream,
        .cpu = segment->cpu,
        .sideband_time = segment->sideband_time,
        .time = segment->not_before,
    };
    state->time = segment->not_before;
    state->not_after = segment->not_after;
    state->quality = HT_TIME_UNKNOWN;
    state->bare_space = segment->bare_space;
    state->follows_switches = segment->follows_switches;
    state->on_sideband_clock = false;
    state->sideband_time = segment->sideband_time;
    state->steps_at_last_gap = UINT64_MAX;
    if (state->setup.trail)
        ht_exec_trail_rewind(state->setup.trail);
    consult_history(state, segment->thread);
    tag_space(state);
    set_deadline(state);
}
