/* Picks out of the flow the few steps that may change a stack, and hands them to its thread. */
#include "common/flow/stack/stacks.h"

#include "common/flow/block_notes.h"
#include "common/flow/stack/thread_stack.h"

enum {
    INDEX_BITS = 10,
    STEPS_AT_ONCE = (1 << INDEX_BITS) - 1, /* whose instructions fit the other 22 bits */
    /* Moves that wait for the next time event. Any more are put at the last one. */
    MOST_WAITING_MOVES = 16384,
    MOST_THREAD_NODES = HT_TREE_MOST_NODES, /* in the trees of all threads */
    EVENTS_AT_ONCE = 1024,
};

/* Set in a tag after which the next step may change the stack even within the function. */
#define TAG_LEAVES 0x80000000U

/* All that is read for every step: 8 bytes, and zero until the block is first met. */
struct step_note {
    uint32_t tag;    /* the block's function */
    uint32_t stride; /* its instructions << INDEX_BITS | 1, so that one sum counts steps too */
};

/* What a move needs. 32 bytes. */
struct note {
    uint64_t address;
    uint64_t end;
    uint64_t offset;
    uint32_t home;
    enum ht_exit exits[2]; /* by HT_STEP_TAKEN */
    uint8_t traits;
};

/* The notes of the block table in hand. */
struct sheets {
    const struct ht_blocks *blocks;
    struct ht_block_sheet *steps;
    struct ht_block_sheet *details;
};

struct thread {
    struct ht_traced_thread known;
    struct ht_thread_stack stack;
    struct ht_move *moves; /* a vector */
    /* Of its last step. */
    uint32_t tag;
    enum ht_exit exit;
    uint64_t link;

    struct ht_space space;
    uint32_t program;
    uint32_t stream;
    uint64_t running_time;
    uint64_t running_instructions;
    uint64_t timeless_instructions; /* over which no time could be spread */
    bool away;                      /* the next time event says nothing about the steps before it */
};

struct ht_stacks {
    struct ht_stack_output output;
    struct ht_block_notes step_notes;
    struct ht_block_notes notes;
    struct thread **threads; /* a vector */
    struct ht_numbering thread_numbers;
    struct thread **running; /* a vector, by stream */
    size_t steps; /* since the trees were checked, which must not depend on where batches end */
};

struct ht_stacks *ht_stacks_new(const struct ht_stacks_options *options)
{
    struct ht_stacks *stacks = HT_NEW(struct ht_stacks);

    stacks->output.options = *options;
    stacks->step_notes.size = 2 * sizeof(struct step_note);
    stacks->notes.size = sizeof(struct note);
    return stacks;
}

void ht_stacks_rewind(struct ht_stacks *stacks)
{
    for (size_t i = 0; i < arrlenu(stacks->threads); i++) {
        ht_thread_stack_release(&stacks->threads[i]->stack);
        arrfree(stacks->threads[i]->moves);
        free(stacks->threads[i]);
    }
    arrfree(stacks->threads);
    arrfree(stacks->running);
    arrfree(stacks->output.events);
    ht_numbering_release(&stacks->thread_numbers);
    ht_block_notes_release(&stacks->step_notes);
    ht_block_notes_release(&stacks->notes);
}

void ht_stacks_free(struct ht_stacks *stacks)
{
    ht_stacks_rewind(stacks);
    ht_numbering_release(&stacks->output.entries);
    ht_functions_release(&stacks->output.functions);
    free(stacks);
}

static enum ht_exit exit_of(const struct ht_block *block, bool taken)
{
    if (block->branch == HT_BRANCH_SYSTEM_CALL && (taken || !block->conditional))
        return HT_EXIT_TRAP;
    if (!taken)
        return HT_EXIT_DIRECT;
    switch (block->branch) {
    case HT_BRANCH_CALL:
        return HT_EXIT_CALL;
    case HT_BRANCH_RETURN:
        return HT_EXIT_RETURN;
    case HT_BRANCH_SYSTEM_RETURN:
        return HT_EXIT_TRAP_RETURN;
    default:
        return block->indirect ? HT_EXIT_INDIRECT : HT_EXIT_DIRECT;
    }
}

static struct sheets sheets_of(struct ht_stacks *stacks, const struct ht_blocks *blocks)
{
    return (struct sheets){blocks, ht_block_notes_sheet(&stacks->step_notes, blocks),
                           ht_block_notes_sheet(&stacks->notes, blocks)};
}

static __attribute__((noinline)) void take_note(struct ht_stacks *stacks,
                                                const struct sheets *sheets, ht_step step)
{
    struct ht_functions *functions = &stacks->output.functions;
    const struct ht_block *block = ht_block_of(sheets->blocks, step);
    const uint64_t offset = ht_block_offset(block);
    const uint32_t home = ht_functions_holding(functions, block->region->image, offset);
    const struct ht_function *function = &functions->list[home];
    struct step_note *ways = ht_block_note(sheets->steps, 2 * sizeof(*ways), step);
    struct note *note = ht_block_note(sheets->details, sizeof(*note), step);

    *note = (struct note){block->address, ht_block_end(block), offset, home,
                          .traits =
                              function->traits | (function->offset == offset ? HT_TRAIT_ENTRY : 0)};
    for (int taken = 0; taken <= HT_STEP_TAKEN; taken++) {
        note->exits[taken] = exit_of(block, taken);
        ways[taken] =
            (struct step_note){home | (note->exits[taken] > HT_EXIT_INDIRECT ? TAG_LEAVES : 0),
                               (uint32_t)block->instructions << INDEX_BITS | 1};
    }
}

static void deliver(struct ht_stack_output *output)
{
    if (arrlenu(output->events))
        output->options.changes(output->options.context, output->events, arrlenu(output->events));
    arrfree(output->events);
}

/* Makes the moves that wait. The thread has reached `time` after its last step. */
static void catch_up(struct ht_stacks *stacks, struct thread *thread, uint64_t time)
{
    ht_thread_stack_move(&thread->stack, thread->moves, arrlenu(thread->moves),
                         thread->known.instructions, time);
    if (thread->moves)
        stbds_header(thread->moves)->length = 0;
    if (HT_UNLIKELY(arrlenu(stacks->output.events) >= EVENTS_AT_ONCE))
        deliver(&stacks->output);
}

static void limit_trees(struct ht_stacks *stacks)
{
    if (HT_UNLIKELY(stacks->output.nodes > MOST_THREAD_NODES + arrlenu(stacks->threads) * 32))
        for (size_t i = 0; i < arrlenu(stacks->threads); i++)
            ht_thread_stack_shed_tree(&stacks->threads[i]->stack);
}

/* Lists the positions of the steps that matter, with no branch that depends on the path. A position
 * is a sum of strides. Returns that of the end. */
static uint32_t pick_steps(struct ht_stacks *stacks, const struct sheets *sheets, uint32_t *tag,
                           const ht_step *steps, size_t count, uint32_t *picked, size_t *picks)
{
    const ht_step *const end = steps + count;
    uint32_t before = *tag;
    uint32_t position = 0;
    size_t kept = 0;

    for (;; take_note(stacks, sheets, *steps)) {
        const struct step_note *notes = (const struct step_note *)sheets->steps->notes;
        const size_t capacity = 2 * sheets->steps->capacity;

#pragma GCC unroll 4
        for (; steps != end; steps++) {
            if (HT_UNLIKELY(*steps >= capacity || !notes[*steps].tag))
                break;
            const struct step_note note = notes[*steps];
            picked[kept] = position;
            kept += (note.tag & ~TAG_LEAVES) != before;
            before = note.tag;
            position += note.stride;
        }
        if (steps == end)
            break;
    }
    *tag = before;
    *picks = kept;
    return position;
}

static void pick_moves(struct ht_stacks *stacks, struct thread *thread, const struct sheets *sheets,
                       const ht_step *steps, size_t count)
{
    uint32_t picked[STEPS_AT_ONCE];
    size_t picks;
    const uint32_t end = pick_steps(stacks, sheets, &thread->tag, steps, count, picked, &picks);
    const struct note *notes = (const struct note *)sheets->details->notes;
    const uint64_t instructions = thread->known.instructions;
    struct ht_move *move = picks ? arraddnptr(thread->moves, picks) : NULL;

    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): pick_steps has noted every step */
    for (size_t i = 0; i < picks; i++, move++) {
        const size_t index = picked[i] % (1 << INDEX_BITS);
        const struct note *note = &notes[steps[index] / 2];

        move->address = note->address;
        move->instructions = instructions + (picked[i] >> INDEX_BITS);
        move->offset = note->offset;
        move->home = note->home;
        move->kind = HT_MOVE_STEP;
        move->traits = note->traits;
        if (HT_LIKELY(index)) {
            const struct note *before = &notes[steps[index - 1] / 2];
            move->link = before->end;
            move->exit = before->exits[steps[index - 1] & HT_STEP_TAKEN];
        } else {
            move->link = thread->link;
            move->exit = thread->exit;
        }
    }

    const struct note *last = &notes[steps[count - 1] / 2];
    thread->exit = last->exits[steps[count - 1] & HT_STEP_TAKEN];
    thread->link = last->end;
    thread->known.instructions += end >> INDEX_BITS;
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

static void catch_up_in_no_time(struct ht_stacks *stacks, struct thread *thread)
{
    thread->timeless_instructions += thread->known.instructions - thread->stack.instructions;
    catch_up(stacks, thread, thread->stack.time);
}

/* Without a clock, moves are made at once. With one, they are made when exactly MOST_WAITING_MOVES
 * wait, however the flow was cut into batches. */
static void limit_waiting(struct ht_stacks *stacks, struct thread *thread)
{
    if (!thread->stack.timed || arrlenu(thread->moves) >= MOST_WAITING_MOVES)
        catch_up_in_no_time(stacks, thread);
}

static void follow_steps(struct ht_stacks *stacks, struct thread *thread,
                         const struct sheets *sheets, const ht_step *steps, size_t count)
{
    while (count) {
        const size_t room =
            HT_MIN(MOST_WAITING_MOVES - arrlenu(thread->moves), STEPS_AT_ONCE - stacks->steps);
        const size_t some = HT_MIN(count, room);

        pick_moves(stacks, thread, sheets, steps, some);
        limit_waiting(stacks, thread);
        stacks->steps += some;
        if (stacks->steps == STEPS_AT_ONCE) {
            stacks->steps = 0;
            limit_trees(stacks);
        }
        thread->away = false;
        steps += some;
        count -= some;
    }
}

static void add_move(struct ht_stacks *stacks, struct thread *thread, enum ht_move_kind kind,
                     const struct ht_flow_event *event)
{
    const struct ht_move move = {.address = event ? event->address : 0,
                                 .link = thread->link,
                                 .instructions = thread->known.instructions,
                                 .kind = kind,
                                 .exit = thread->exit,
                                 .gap =
                                     event && kind == HT_MOVE_GAP ? event->gap : HT_GAP_OVERFLOW};

    arrput(thread->moves, move);
    thread->tag = TAG_LEAVES;
    thread->exit = HT_EXIT_PAUSE;
    limit_waiting(stacks, thread);
}

/* The thread stopped at some moment before `latest`. Its last steps get the pace of the ones
 * before.
 */
static void catch_up_to_pause(struct ht_stacks *stacks, struct thread *thread, uint64_t latest)
{
    const uint64_t now = thread->stack.time;
    const uint64_t instructions = thread->known.instructions - thread->stack.instructions;
    const double pace = (double)thread->running_time / (double)(thread->running_instructions ?: 1);
    const double estimate = pace * (double)instructions;
    const uint64_t room = latest - HT_MIN(latest, now);

    catch_up(stacks, thread, now + (estimate < (double)room ? (uint64_t)estimate : room));
    thread->known.time = thread->stack.time;
}

static void set_time(struct ht_stacks *stacks, struct thread *thread, uint64_t time,
                     enum ht_time_quality quality)
{
    if (!stacks->output.options.timed || !quality)
        return;
    if (HT_UNLIKELY(!thread->stack.timed)) {
        ht_thread_stack_start_clock(&thread->stack, time);
        thread->known.first_time = time;
    }
    thread->known.quality = quality;
    if (time < thread->known.time || (time == thread->known.time && thread->known.stamps))
        return;
    if (thread->away) {
        catch_up_to_pause(stacks, thread, time);
    } else {
        /* Recent intervals weigh most. */
        thread->running_time += time - thread->stack.time - thread->running_time / 4;
        thread->running_instructions += thread->known.instructions - thread->stack.instructions -
                                        thread->running_instructions / 4;
    }
    catch_up(stacks, thread, time);
    thread->known.time = time;
    thread->known.stamps++;
}

static void follow_event(struct ht_stacks *stacks, struct thread *thread,
                         const struct ht_flow_event *event)
{
    switch (event->kind) {
    case HT_EVENT_TIME:
        set_time(stacks, thread, event->value, event->quality);
        break;
    case HT_EVENT_EXCEPTION:
        add_move(stacks, thread, HT_MOVE_EXCEPTION, event);
        break;
    case HT_EVENT_BEGIN: /* not every protocol says where tracing stops */
    case HT_EVENT_END:
        add_move(stacks, thread, HT_MOVE_END, event->kind == HT_EVENT_END ? event : NULL);
        thread->away = true;
        break;
    case HT_EVENT_GAP:
    case HT_EVENT_UNKNOWN_PATH:
        add_move(stacks, thread, event->kind == HT_EVENT_GAP ? HT_MOVE_GAP : HT_MOVE_FORGET, event);
        thread->away = true;
        break;
    case HT_EVENT_TRANSACTION:
        if (event->transaction == HT_TRANSACTION_ABORT && thread->exit != HT_EXIT_PAUSE) {
            thread->tag = TAG_LEAVES;
            thread->exit = HT_EXIT_ROLLBACK;
        }
        break;
    default:
        break;
    }
}

static struct thread *thread_of(struct ht_stacks *stacks, const struct ht_flow *flow)
{
    const uint64_t key = (flow->thread.tid > 0 ? 0 : (uint64_t)(flow->stream + 1) << 32) |
                         (uint32_t)flow->thread.tid;
    uint32_t number;

    if (ht_numbering_find(&stacks->thread_numbers, key, &number))
        return stacks->threads[number];

    struct thread *thread = HT_NEW(struct thread);
    number = (uint32_t)arrlenu(stacks->threads);
    *thread = (struct thread){
        .known = {.id = flow->thread, .cpu = flow->cpu, .stream = flow->stream},
        .stack = {.output = &stacks->output, .number = number},
        .tag = TAG_LEAVES,
        .exit = HT_EXIT_PAUSE,
        .stream = flow->stream,
    };
    arrput(stacks->threads, thread);
    ht_numbering_add(&stacks->thread_numbers, key, number);
    return thread;
}

static void switch_out(struct ht_stacks *stacks, struct thread *thread, uint64_t latest)
{
    catch_up_to_pause(stacks, thread, latest);
    arrfree(thread->moves);
    thread->away = true;
    stacks->running[thread->stream] = NULL;
}

static void notice_exec(struct ht_stacks *stacks, struct thread *thread, struct ht_space space)
{
    const struct ht_history *history = stacks->output.options.history;

    if (!history || !space.owner ||
        (space.owner == thread->space.owner && space.version == thread->space.version))
        return;

    const uint32_t program = ht_history_program(history, space);
    if (thread->space.owner && (space.owner != thread->space.owner || program != thread->program))
        add_move(stacks, thread, HT_MOVE_PROGRAM, NULL);
    thread->space = space;
    thread->program = program;
}

static struct thread *switch_in(struct ht_stacks *stacks, const struct ht_flow *flow)
{
    struct thread *thread = thread_of(stacks, flow);

    while (arrlenu(stacks->running) <= flow->stream)
        arrput(stacks->running, NULL);
    if (stacks->running[flow->stream] != thread) {
        if (stacks->running[flow->stream])
            switch_out(stacks, stacks->running[flow->stream], flow->time);
        if (stacks->running[thread->stream] == thread)
            switch_out(stacks, thread, flow->time);
        stacks->running[flow->stream] = thread;
        thread->stream = flow->stream;
    }
    notice_exec(stacks, thread, flow->space);
    return thread;
}

void ht_stacks_follow(struct ht_stacks *stacks, struct ht_flow *flow)
{
    struct thread *thread = switch_in(stacks, flow);
    const struct sheets sheets = sheets_of(stacks, flow->blocks);
    struct ht_run run;

    set_time(stacks, thread, flow->time, flow->quality);
    while (ht_flow_next(flow, &run)) {
        follow_steps(stacks, thread, &sheets, run.steps, run.count);
        if (run.event)
            follow_event(stacks, thread, run.event);
    }
}

void ht_stacks_follow_run(struct ht_stacks *stacks, const struct ht_flow *flow,
                          const struct ht_run *run)
{
    struct thread *thread = switch_in(stacks, flow);
    const struct sheets sheets = sheets_of(stacks, flow->blocks);

    follow_steps(stacks, thread, &sheets, run->steps, run->count);
    if (run->event)
        follow_event(stacks, thread, run->event);
}

static void warn_of_sparse_time(const struct ht_stacks *stacks)
{
    uint64_t timeless = 0;
    uint64_t all = 0;

    for (size_t i = 0; i < arrlenu(stacks->threads); i++) {
        timeless += stacks->threads[i]->timeless_instructions;
        all += stacks->threads[i]->known.instructions;
    }
    if (timeless > all / 10 && ht_stacks_clock(stacks))
        ht_warn(stacks->output.options.notices,
                "%.0f%% of the instructions lie beyond or too far between timestamps, and show as "
                "taking no time; record timestamps more often (on Intel PT, with mtc or cyc)",
                100 * (double)timeless / (double)all);
}

void ht_stacks_finish(struct ht_stacks *stacks)
{
    for (size_t i = 0; i < arrlenu(stacks->threads); i++) {
        catch_up_in_no_time(stacks, stacks->threads[i]);
        ht_thread_stack_end_stretch(&stacks->threads[i]->stack);
    }
    deliver(&stacks->output);
    if (stacks->output.options.notices)
        warn_of_sparse_time(stacks);
}

const struct ht_frame *ht_stacks_frames(struct ht_stacks *stacks, const struct ht_flow *flow,
                                        size_t *depth)
{
    const struct thread *thread = thread_of(stacks, flow);

    *depth = thread->stack.depth;
    return thread->stack.frames;
}

struct ht_functions *ht_stacks_functions(struct ht_stacks *stacks)
{
    return &stacks->output.functions;
}

const struct ht_traced_thread *ht_stacks_thread(const struct ht_stacks *stacks, uint32_t number)
{
    return number < arrlenu(stacks->threads) ? &stacks->threads[number]->known : NULL;
}

enum ht_time_quality ht_stacks_clock(const struct ht_stacks *stacks)
{
    uint64_t under[HT_TIME_INTERPOLATED + 1] = {0}; /* instructions, by their thread's time */
    bool moves = false;

    for (size_t i = 0; i < arrlenu(stacks->threads); i++) {
        const struct ht_traced_thread *thread = &stacks->threads[i]->known;
        under[HT_MIN(thread->quality, HT_TIME_INTERPOLATED)] += thread->instructions;
        moves |= thread->stamps > 1;
    }

    /* A thread may leave for good before its stream's first timestamp. */
    const enum ht_time_quality clock = under[HT_TIME_TICKS] ? HT_TIME_TICKS : HT_TIME_INTERPOLATED;
    if (!moves || (under[HT_TIME_TICKS] && under[HT_TIME_INTERPOLATED]) ||
        under[HT_TIME_UNKNOWN] > under[clock] / 100)
        return HT_TIME_UNKNOWN;
    return clock;
}
