#include "tools/decode/views/script/synthesis.h"

#include "common/flow/instructions.h"
#include "tools/decode/views/script/detail.h"
#include "tools/decode/views/script/trail.h"

/* Where instructions are to be sampled by a time that the trace does not have. */
enum {
    UNTIMED_PERIOD = 4096
};

struct counters {
    uint64_t instructions;
    uint64_t cycles;
};

struct stream {
    struct entry entry; /* the next one to be made; its thread and time are kept up to date */
    struct thread_trail *trail;
    uint64_t sideband_time;
    bool tracing;
    bool in_transaction;
    uint64_t last_ip; /* of the last instruction */
    uint64_t next_ip; /* where flow goes on, unless a branch is waiting */
    /* As in perf, a change of frequency is shown after any sync point that reports it, and a trace
     * that never gives one has a frequency of 0. */
    struct ht_flow_event frequency;
    uint64_t shown_frequency; /* UINT64_MAX before the first */

    /* A branch is shown once the flow tells where it led, and whether tracing ended there. */
    struct {
        uint32_t flags; /* 0 where none is waiting */
        uint64_t from;
        uint64_t target; /* of a direct one, or 0 */
        uint64_t time;
        struct counters at;
    } branch;

    struct counters now;
    bool cycles_exact; /* they were counted up to the very branch that comes next */
    struct counters rated[MADE_INSTRUCTION + 1]; /* at each kind's last entry with cycles */
    uint64_t sampled;                            /* instructions at the last entry for one */
    uint64_t sampled_period;                     /* and the number of its time's period, plus 1 */
};

struct synthesis {
    struct synthesis_setup setup;
    struct trails trails;
    struct stream *streams; /* a vector, by number */
    uint64_t made;
};

struct synthesis *synthesis_new(const struct synthesis_setup *setup)
{
    struct synthesis *synthesis = HT_NEW(struct synthesis);
    const struct itrace *itrace = setup->itrace;
    const struct ht_history *history = setup->capture->history;

    synthesis->setup = *setup;
    synthesis->trails.history = history;
    synthesis->trails.most_branches = HT_MAX(itrace->branch_stack, itrace->branch_stack_of_samples);
    if (itrace->call_stack || itrace->call_stack_of_samples || setup->wants_depth)
        synthesis->trails.stacks = ht_stacks_new(&(struct ht_stacks_options){.history = history});
    return synthesis;
}

/* Completes stream->entry, and hands it on. */
static void make(struct synthesis *synthesis, struct stream *stream, enum made_kind made,
                 uint64_t ip, uint64_t address, uint32_t flags)
{
    const struct itrace *itrace = synthesis->setup.itrace;
    struct entry *entry = &stream->entry;

    entry->kind = &synthesis->setup.kinds[made];
    entry->sample.ip = ip;
    entry->sample.sideband_time = stream->sideband_time;
    entry->sample.address = address;
    entry->sample.misc =
        (int64_t)(ip ?: address) < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    entry->flags = flags | (stream->in_transaction ? FLAG_IN_TRANSACTION : 0);
    if (made != MADE_BRANCH)
        trails_attach(&synthesis->trails, stream->trail, entry, itrace->call_stack,
                      itrace->branch_stack);
    if (entry->kind->event.name && synthesis->made++ >= itrace->skip)
        synthesis->setup.take(synthesis->setup.context, entry);

    entry->sample.period = 1;
    entry->sample.callchain = entry->sample.branches = (struct ht_bytes){NULL, 0};
    entry->frame_count = entry->cycles = entry->instructions = 0;
    entry->detail = NULL;
}

static void rate(struct stream *stream, enum made_kind made, struct counters at)
{
    struct counters *last = &stream->rated[made];

    if (at.cycles <= last->cycles)
        return;
    stream->entry.cycles = at.cycles - last->cycles;
    stream->entry.instructions = at.instructions - last->instructions;
    *last = at;
}

static void start_branch(struct stream *stream, uint32_t flags, uint64_t from, uint64_t target)
{
    stream->branch.flags = flags | FLAG_BRANCH;
    stream->branch.from = from;
    stream->branch.target = target;
    stream->branch.time = stream->entry.sample.time;
    stream->branch.at =
        (struct counters){stream->now.instructions, stream->cycles_exact ? stream->now.cycles : 0};
    stream->cycles_exact = false;
}

static void finish_branch(struct synthesis *synthesis, struct stream *stream, uint64_t to)
{
    const struct itrace *itrace = synthesis->setup.itrace;
    const uint32_t flags = stream->branch.flags;
    const uint64_t time = stream->entry.sample.time;

    stream->branch.flags = 0;
    if (flags && synthesis->trails.most_branches)
        trails_add_branch(&synthesis->trails, stream->trail, stream->branch.from, to);
    if (!itrace->branches || !(flags & (itrace->branch_filter ?: FLAG_BRANCH)))
        return;
    /* The stack changes with the step that the branch leads to, which is still to come. */
    if (synthesis->setup.wants_depth)
        stream->entry.depth = trails_depth(&synthesis->trails, stream->trail) +
                              ((flags & (FLAG_CALL | FLAG_END)) == FLAG_CALL);
    rate(stream, MADE_BRANCH, stream->branch.at);
    stream->entry.sample.time = stream->branch.time;
    make(synthesis, stream, MADE_BRANCH, stream->branch.from, to, flags);
    stream->entry.sample.time = time;
}

/* Where the flow breaks off, a waiting branch is shown only if its target is known. */
static void break_off(struct synthesis *synthesis, struct stream *stream, uint64_t reached)
{
    if (stream->branch.target || reached)
        finish_branch(synthesis, stream, stream->branch.target ?: reached);
    stream->branch.flags = 0;
    stream->tracing = false;
}

static void arrive(struct synthesis *synthesis, struct stream *stream, uint64_t address)
{
    if (!stream->tracing)
        start_branch(stream, FLAG_BEGIN, 0, 0);
    stream->tracing = true;
    stream->next_ip = address;
    if (stream->branch.flags)
        finish_branch(synthesis, stream, address);
}

static uint32_t flags_of(const struct ht_block *block)
{
    switch (block->branch) {
    case HT_BRANCH_JUMP:
        return FLAG_BRANCH | (block->conditional ? FLAG_CONDITIONAL : 0);
    case HT_BRANCH_CALL:
        return FLAG_BRANCH | FLAG_CALL;
    case HT_BRANCH_RETURN:
        return FLAG_BRANCH | FLAG_RETURN;
    case HT_BRANCH_SYSTEM_CALL:
        return FLAG_BRANCH | FLAG_CALL | FLAG_SYSTEM;
    case HT_BRANCH_SYSTEM_RETURN:
        return FLAG_BRANCH | FLAG_RETURN | FLAG_SYSTEM;
    default:
        return 0;
    }
}

/* The count of instructions at which the next entry for one is due. */
static uint64_t next_due(const struct synthesis *synthesis, struct stream *stream, bool timed)
{
    const struct itrace *itrace = synthesis->setup.itrace;
    const struct ht_recording *recording = synthesis->setup.capture->recording;
    uint64_t time = stream->entry.sample.time;

    if (itrace->unit == PERIOD_INSTRUCTIONS || !timed)
        return stream->sampled +
               (itrace->unit == PERIOD_INSTRUCTIONS ? itrace->period : UNTIMED_PERIOD);
    if (itrace->unit == PERIOD_TICKS && recording)
        ht_recording_time_to_counter(recording, time, &time);
    if (time / itrace->period + 1 == stream->sampled_period)
        return UINT64_MAX;
    stream->sampled_period = time / itrace->period + 1;
    return stream->now.instructions + 1;
}

static void sample_instructions(struct synthesis *synthesis, struct stream *stream,
                                const struct ht_block *block, bool taken, bool timed)
{
    struct counters at = stream->now;
    uint64_t due = next_due(synthesis, stream, timed);

    for (struct ht_block_instruction one = {0};
         due <= stream->now.instructions + block->instructions &&
         ht_block_next_instruction(synthesis->setup.capture->arch, block, &one);) {
        if (++at.instructions < due)
            continue;
        const bool last = one.address == ht_block_last(block);
        if (last && stream->cycles_exact)
            rate(stream, MADE_INSTRUCTION, at);
        stream->entry.sample.period = at.instructions - stream->sampled;
        stream->sampled = at.instructions;
        make(synthesis, stream, MADE_INSTRUCTION, one.address, last && taken ? block->target : 0,
             last ? flags_of(block) : 0);
        due = next_due(synthesis, stream, timed);
    }
}

static void take_step(struct synthesis *synthesis, struct stream *stream,
                      const struct ht_flow *flow, const ht_step *step, bool timed)
{
    const struct ht_block *block = ht_block_of(flow->blocks, *step);
    const bool taken = *step & HT_STEP_TAKEN;

    arrive(synthesis, stream, block->address);
    stream->entry.isa = block->isa;
    if (synthesis->trails.stacks)
        ht_stacks_follow_run(synthesis->trails.stacks, flow,
                             &(struct ht_run){.steps = step, .count = 1});
    if (synthesis->setup.itrace->instructions)
        sample_instructions(synthesis, stream, block, taken, timed);
    stream->now.instructions += block->instructions;
    stream->last_ip = ht_block_last(block);
    stream->next_ip = ht_block_end(block);
    if (taken && flags_of(block))
        start_branch(stream, flags_of(block), stream->last_ip, block->indirect ? 0 : block->target);
    stream->cycles_exact &= block->branch == HT_BRANCH_NONE;
}

static void take_exception(struct synthesis *synthesis, struct stream *stream,
                           const struct ht_flow_event *event)
{
    if (event->exception == HT_EXCEPTION_SYSTEM_CALL) {
        start_branch(stream, FLAG_CALL | FLAG_SYSTEM, stream->last_ip, 0);
        return;
    }
    arrive(synthesis, stream, event->address);
    start_branch(stream,
                 FLAG_CALL | FLAG_INTERRUPT |
                     (event->exception == HT_EXCEPTION_FAULT ? 0 : FLAG_ASYNC),
                 event->address, 0);
}

static void take_end(struct synthesis *synthesis, struct stream *stream, uint64_t address)
{
    if (!stream->tracing)
        return;
    if (!stream->branch.flags)
        start_branch(stream, 0, stream->last_ip, 0);
    if (stream->branch.flags & FLAG_INTERRUPT)
        stream->branch.flags = FLAG_BRANCH | FLAG_ASYNC;
    stream->branch.flags |= FLAG_END;
    finish_branch(synthesis, stream, address);
    stream->tracing = false;
}

static void take_gap(struct synthesis *synthesis, struct stream *stream, const struct ht_flow *flow,
                     const struct ht_flow_event *gap)
{
    const uint64_t reached = !stream->tracing       ? 0
                             : stream->branch.flags ? stream->branch.target
                                                    : stream->next_ip;

    break_off(synthesis, stream, gap->gap == HT_GAP_MISSING_CODE ? gap->address : 0);
    if (synthesis->setup.itrace->errors)
        detail_print_gap(flow, gap->gap, gap->address ?: reached);
}

static void make_detailed(struct synthesis *synthesis, struct stream *stream, enum made_kind made,
                          const struct ht_flow_event *event)
{
    if (!synthesis->setup.kinds[made].event.name)
        return;
    HT_AUTO_FREE char *detail = detail_describe(synthesis->setup.capture->trace, event);
    const bool has_ip = made != MADE_MESSAGE || event->message == HT_MESSAGE_INSTRUCTION;

    stream->entry.detail = detail;
    make(synthesis, stream, made, has_ip ? event->address : 0, 0, 0);
}

static void show_frequency(struct synthesis *synthesis, struct stream *stream)
{
    if (stream->frequency.value != stream->shown_frequency)
        make_detailed(synthesis, stream, MADE_POWER + HT_POWER_FREQUENCY, &stream->frequency);
    stream->shown_frequency = stream->frequency.value;
}

static void take_power(struct synthesis *synthesis, struct stream *stream,
                       const struct ht_flow *flow, const struct ht_flow_event *event)
{
    if (event->power != HT_POWER_FREQUENCY) {
        make_detailed(synthesis, stream, MADE_POWER + event->power, event);
        return;
    }
    stream->frequency = *event;
    if (flow->next_event == flow->end_event || flow->next_event->kind != HT_EVENT_SYNC ||
        flow->next_event->position != event->position)
        show_frequency(synthesis, stream);
}

static void take_event(struct synthesis *synthesis, struct stream *stream,
                       const struct ht_flow *flow, const struct ht_flow_event *event)
{
    switch (event->kind) {
    case HT_EVENT_TIME:
        stream->entry.sample.time = event->value;
        break;
    case HT_EVENT_CYCLES:
        stream->now.cycles += event->value;
        stream->cycles_exact = true;
        break;
    case HT_EVENT_BEGIN:
        break_off(synthesis, stream, 0);
        arrive(synthesis, stream, event->address);
        break;
    case HT_EVENT_END:
        take_end(synthesis, stream, event->address);
        break;
    case HT_EVENT_EXCEPTION:
        take_exception(synthesis, stream, event);
        break;
    case HT_EVENT_GAP:
        take_gap(synthesis, stream, flow, event);
        break;
    case HT_EVENT_UNKNOWN_PATH:
        break_off(synthesis, stream, 0);
        break;
    case HT_EVENT_TRANSACTION:
        stream->in_transaction = event->transaction == HT_TRANSACTION_BEGIN;
        make(synthesis, stream, MADE_TRANSACTION, event->address, 0,
             event->transaction == HT_TRANSACTION_ABORT ? FLAG_BRANCH | FLAG_ABORT : 0);
        break;
    case HT_EVENT_MESSAGE:
        make_detailed(synthesis, stream, MADE_MESSAGE, event);
        break;
    case HT_EVENT_SYNC:
        if (event->address && stream->branch.flags)
            finish_branch(synthesis, stream, stream->branch.target ?: event->address);
        make_detailed(synthesis, stream, MADE_SYNC, event);
        stream->frequency.address = event->address;
        show_frequency(synthesis, stream);
        break;
    case HT_EVENT_POWER:
        take_power(synthesis, stream, flow, event);
    }
}

/* Untimed trace can be filed before the exec whose code it runs, and then has the later name. */
static uint64_t naming_time(const struct synthesis *synthesis, const struct ht_flow *flow)
{
    if (flow->quality || flow->next_step == flow->end_step)
        return flow->sideband_time;
    const uint64_t address = ht_block_of(flow->blocks, flow->steps[flow->next_step])->address;
    return ht_history_region_exact(synthesis->setup.capture->history, flow->space, address)
               ? flow->sideband_time
               : UINT64_MAX;
}

void synthesis_follow(struct synthesis *synthesis, struct ht_flow *flow)
{
    while (arrlenu(synthesis->streams) <= flow->stream)
        arrput(synthesis->streams,
               ((struct stream){.entry.sample.period = 1,
                                .frequency = {.kind = HT_EVENT_POWER, .power = HT_POWER_FREQUENCY},
                                .shown_frequency = UINT64_MAX}));

    struct stream *stream = &synthesis->streams[flow->stream];
    struct entry *entry = &stream->entry;
    bool timed = flow->quality;

    stream->trail = trails_enter(&synthesis->trails, flow);
    entry->sample.thread = flow->thread;
    entry->sample.cpu = flow->cpu;
    entry->sample.time = timed ? flow->time : 0;
    entry->space = flow->space;
    stream->sideband_time = naming_time(synthesis, flow);
    for (struct ht_run run; ht_flow_next(flow, &run); timed = flow->quality) {

        for (size_t i = 0; i < run.count; i++)
            take_step(synthesis, stream, flow, &run.steps[i], timed);
        if (run.event)
            take_event(synthesis, stream, flow, run.event);
        if (run.event && synthesis->trails.stacks)
            ht_stacks_follow_run(synthesis->trails.stacks, flow,
                                 &(struct ht_run){.event = run.event});
    }
}

void synthesis_enrich(struct synthesis *synthesis, struct entry *entry)
{
    const struct itrace *itrace = synthesis->setup.itrace;
    const struct thread_trail *trail = trails_find(&synthesis->trails, entry->sample.thread.tid);

    if (trail)
        trails_attach(&synthesis->trails, trail, entry,
                      entry->sample.callchain.size ? 0 : itrace->call_stack_of_samples,
                      entry->sample.branches.size ? 0 : itrace->branch_stack_of_samples);
}

void synthesis_finish(struct synthesis *synthesis)
{
    for (size_t i = 0; i < arrlenu(synthesis->streams); i++)
        break_off(synthesis, &synthesis->streams[i], 0);
    trails_release(&synthesis->trails);
    arrfree(synthesis->streams);
    free(synthesis);
}
