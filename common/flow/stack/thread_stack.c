#include "common/flow/stack/thread_stack.h"

#define HOT static inline __attribute__((always_inline))

enum {
    FRAME_STUB = 1 << 8,       /* the next function that it jumps to takes its place */
    FRAME_TRAMPOLINE = 1 << 9, /* what a signal handler has returned to */
    FRAME_SET_JUMP = 1 << 10,
    FRAME_UNWOUND = 1 << 11, /* its clean-ups have run */
    FRAME_PART = 1 << 12,    /* no call of its own */
    FRAME_UNWINDS = 1 << 13,
    FRAME_NO_CALL = HT_FRAME_INFERRED | FRAME_PART,

    MOST_TAIL_FRAMES = 32,
    /* Bounds a search that may pop nothing, and so would not pay for itself. */
    MOST_SEARCHED_FRAMES = 1024,
    LONGEST_TRAP_INSTRUCTION = 4, /* a system call is restarted by going back over it */
    FIRST_ROOM = 16,
};

HOT struct ht_frame *top(const struct ht_thread_stack *stack)
{
    return &stack->frames[stack->depth - 1];
}

static void announce(struct ht_thread_stack *stack, enum ht_call_change change, uint32_t function,
                     unsigned flags)
{
    const struct ht_call_event event = {
        stack->instructions, stack->time, stack->number, function, change, .flags = (uint8_t)flags};

    if (stack->output->options.changes)
        arrput(stack->output->events, event);
}

/* Gives the innermost frame what has run since the stack last changed. */
HOT void charge(struct ht_thread_stack *stack)
{
    if (stack->tree.nodes && stack->depth) {
        struct ht_call_node *node = &stack->tree.nodes[top(stack)->node];
        node->self += stack->instructions - stack->charged_instructions;
        node->self_time += stack->time - stack->charged_time;
    }
    stack->charged_instructions = stack->instructions;
    stack->charged_time = stack->time;
}

HOT void pop(struct ht_thread_stack *stack)
{
    const struct ht_frame *frame = &stack->frames[--stack->depth];
    const struct ht_stacks_options *options = &stack->output->options;

    if (options->durations && !(frame->flags & (FRAME_NO_CALL | HT_FRAME_UNFINISHED))) {
        ht_durations_add(options->durations, frame->function, HT_UNIT_INSTRUCTIONS,
                         stack->instructions - frame->first_instruction);
        if (stack->timed)
            ht_durations_add(options->durations, frame->function, HT_UNIT_TIME,
                             stack->time - frame->start_time);
    }
    if (options->changes)
        announce(stack, HT_CALL_LEAVE, frame->function, frame->flags);
}

static void pop_to(struct ht_thread_stack *stack, uint32_t depth)
{
    while (stack->depth > depth)
        pop(stack);
}

/* Pops a call, with the functions that it has jumped to. Returns the outermost of them. */
HOT const struct ht_frame *pop_call(struct ht_thread_stack *stack)
{
    do
        pop(stack);
    while (HT_UNLIKELY(stack->frames[stack->depth].flags & HT_FRAME_TAIL) && stack->depth);
    return &stack->frames[stack->depth];
}

/* The index of the frame whose call frames[index] is part of. */
static uint32_t call_of(const struct ht_thread_stack *stack, uint32_t index)
{
    while (index && stack->frames[index].flags & HT_FRAME_TAIL)
        index--;
    return index;
}

static void add_root(struct ht_thread_stack *stack)
{
    if (stack->output->options.tree)
        arrput(stack->roots, ht_call_tree_add_root(&stack->tree));
}

static void hand_tree_over(struct ht_thread_stack *stack)
{
    struct ht_call_tree *all = stack->output->options.tree;
    uint32_t end = (uint32_t)arrlenu(stack->tree.nodes);
    uint32_t base = HT_TREE_ROOT;

    if (end && stack->after_gap)
        base = ht_call_tree_descend(all, base, HT_UNKNOWN_CALLERS, false);
    while (arrlenu(stack->roots)) {
        const uint32_t root = arrpop(stack->roots);
        base = ht_call_tree_merge(all, base, &stack->tree, root, end, NULL);
        end = root;
    }
    ht_call_tree_release(&stack->tree);
}

HOT void place_in_tree(struct ht_thread_stack *stack, struct ht_frame *frame)
{
    const uint32_t parent = frame > stack->frames ? frame[-1].node : arrlast(stack->roots);

    frame->node =
        ht_call_tree_child(&stack->tree, parent, frame->function, frame->flags & HT_FRAME_INFERRED);
}

static void end_stretch(struct ht_thread_stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        stack->frames[i].flags |= HT_FRAME_UNFINISHED;
    pop_to(stack, 0);
    hand_tree_over(stack);
    stack->in_stretch = false;
    stack->pause = (struct ht_pause){0};
}

static void start_stretch(struct ht_thread_stack *stack)
{
    stack->in_stretch = true;
    stack->outer_frames = 0;
    add_root(stack);
    announce(stack, HT_CALL_STRETCH, HT_NO_FUNCTION, 0);
}

static void free_frames(struct ht_thread_stack *stack)
{
    if (stack->room)
        stack->output->frame_room -= stack->room - FIRST_ROOM;
    free(HT_STEAL(stack->frames));
    stack->room = 0;
}

static void make_room(struct ht_thread_stack *stack)
{
    if (stack->room && stack->output->frame_room + stack->room > HT_STACKS_MOST_FRAMES) {
        end_stretch(stack);
        free_frames(stack);
        stack->after_gap = true;
        start_stretch(stack);
    }
    stack->output->frame_room += stack->room;
    stack->room = stack->room ? 2 * stack->room : FIRST_ROOM;
    stack->frames = ht_resize(stack->frames, stack->room, sizeof(*stack->frames));
}

/* Code without a symbol is named after the place where it was entered. */
static uint32_t name_entry(struct ht_thread_stack *stack, const struct ht_move *move)
{
    struct ht_stack_output *output = stack->output;
    const uint64_t key = move->offset << 24 | move->home;
    const bool key_is_whole = !(move->offset >> 40 | move->home >> 24);
    uint32_t function;

    if (key_is_whole && ht_numbering_find(&output->entries, key, &function))
        return function;
    function = ht_functions_called(&output->functions, output->functions.list[move->home].image,
                                   move->offset);
    if (key_is_whole)
        ht_numbering_add(&output->entries, key, function);
    return function;
}

static void apply_traits(struct ht_thread_stack *stack, struct ht_frame *frame,
                         const struct ht_move *move)
{
    const unsigned traits = move->traits;

    if (traits & HT_TRAIT_UNNAMED && !(frame->flags & HT_FRAME_INFERRED))
        frame->function = name_entry(stack, move);
    if (traits & HT_TRAIT_STUB)
        frame->flags |= FRAME_STUB;
    if (traits & HT_TRAIT_UNWINDS) {
        frame->flags |= FRAME_UNWINDS;
        stack->long_jumping = traits & HT_TRAIT_LONG_JUMPS;
    }
    if (traits & (HT_TRAIT_SETS_JUMP | HT_TRAIT_RESUMES)) {
        const uint32_t call = call_of(stack, stack->depth - 1);
        if (call)
            stack->frames[call_of(stack, call - 1)].flags |=
                traits & HT_TRAIT_SETS_JUMP ? FRAME_SET_JUMP : FRAME_UNWOUND;
    }
}

HOT struct ht_frame *push_silently(struct ht_thread_stack *stack, const struct ht_move *move,
                                   uint64_t return_address, unsigned flags)
{
    if (HT_UNLIKELY(stack->depth == stack->room))
        make_room(stack);

    struct ht_frame *frame = &stack->frames[stack->depth++];
    frame->return_address = return_address;
    frame->first_instruction = stack->instructions;
    frame->start_time = stack->time;
    frame->function = frame->home = move->home;
    frame->flags = (uint16_t)flags;
    if (move->traits & ~HT_TRAIT_ENTRY)
        apply_traits(stack, frame, move);
    if (stack->tree.nodes) {
        place_in_tree(stack, frame);
        stack->tree.nodes[frame->node].calls += !(flags & FRAME_NO_CALL);
    }
    return frame;
}

HOT struct ht_frame *push(struct ht_thread_stack *stack, const struct ht_move *move,
                          uint64_t return_address, unsigned flags)
{
    struct ht_frame *frame = push_silently(stack, move, return_address, flags);

    if (stack->output->options.changes)
        announce(stack, HT_CALL_ENTER, frame->function, frame->flags);
    return frame;
}

/* The flow is back in a function that was running before the stretch began. */
static void push_outer(struct ht_thread_stack *stack, const struct ht_move *move)
{
    pop_to(stack, 0);
    if (++stack->outer_frames > HT_STACKS_MOST_FRAMES) {
        end_stretch(stack);
        stack->after_gap = true;
        start_stretch(stack);
    }
    add_root(stack);
    push_silently(stack, move, 0, HT_FRAME_INFERRED);
    announce(stack, HT_CALL_OUTER, move->home, HT_FRAME_INFERRED);
}

static bool may_be_entry(const struct ht_move *move)
{
    return move->traits & (HT_TRAIT_ENTRY | HT_TRAIT_UNNAMED);
}

/* The flags of a frame that the move opens without a call. */
static unsigned jumped_in(const struct ht_move *move)
{
    if (move->traits & HT_TRAIT_PART)
        return FRAME_PART;
    return may_be_entry(move) ? 0 : HT_FRAME_INFERRED;
}

/* The move's function takes the place of the frame that was popped last. */
static void succeed(struct ht_thread_stack *stack, const struct ht_move *move, unsigned flags)
{
    const struct ht_frame old = stack->frames[stack->depth];
    const unsigned kept = old.flags & (HT_FRAME_TAIL | HT_FRAME_INTERRUPT | FRAME_TRAMPOLINE);
    struct ht_frame *frame = push(stack, move, old.return_address, flags | kept);

    frame->interrupted_exit = old.interrupted_exit;
    frame->interrupted_link = old.interrupted_link;
}

/* Whether the flow has come back to one of the `reach` innermost frames, by its return address or
 * else its function. If so, the frames inside it are popped. */
static bool return_to_frame(struct ht_thread_stack *stack, const struct ht_move *move,
                            uint32_t reach)
{
    const bool long_jump = stack->long_jumping;
    uint32_t fitting = 0; /* the depth that leaves the innermost frame of that function */

    for (uint32_t depth = stack->depth; depth && reach; depth--, reach--) {
        const struct ht_frame *frame = &stack->frames[depth - 1];

        if (frame->home == move->home && !(frame->flags & FRAME_UNWOUND)) {
            if (frame->flags & FRAME_SET_JUMP && long_jump) {
                fitting = depth;
                break;
            }
            if (!fitting) {
                fitting = depth;
                reach = HT_MIN(reach, MOST_SEARCHED_FRAMES);
            }
        }
        if (frame->return_address == move->address && !(frame->flags & HT_FRAME_TAIL) &&
            (!fitting || move->traits & HT_TRAIT_UNNAMED) && depth > 1) {
            fitting = depth - 1;
            break;
        }
    }
    stack->long_jumping = false;
    if (fitting)
        pop_to(stack, fitting);
    return fitting;
}

static void follow_jump(struct ht_thread_stack *stack, const struct ht_move *move)
{
    if (!stack->depth) {
        push_outer(stack, move);
        return;
    }
    if (top(stack)->home == move->home)
        return;

    const uint32_t call = call_of(stack, stack->depth - 1);
    if (top(stack)->flags & FRAME_STUB || stack->depth - call >= MOST_TAIL_FRAMES) {
        /* Lazy binding passes through code that seldom has symbols. */
        const bool binding = top(stack)->flags & FRAME_STUB && move->traits & HT_TRAIT_UNNAMED;
        pop(stack);
        succeed(stack, move, jumped_in(move) | (binding ? FRAME_STUB : 0));
        return;
    }
    for (uint32_t index = call; index < stack->depth; index++) {
        if (stack->frames[index].home != move->home)
            continue;
        /* Functions that jump to each other in a ring do not pile up. */
        const bool anew = move->traits & HT_TRAIT_ENTRY && !(move->traits & HT_TRAIT_PART);
        pop_to(stack, index + !anew);
        if (anew)
            succeed(stack, move, 0);
        return;
    }
    push(stack, move, top(stack)->return_address, HT_FRAME_TAIL | jumped_in(move));
}

/* The flow has left the innermost frames for good, by a way that does not say how many. */
static void land(struct ht_thread_stack *stack, const struct ht_move *move)
{
    if (return_to_frame(stack, move, UINT32_MAX))
        follow_jump(stack, move);
    else
        push_outer(stack, move);
}

static bool is_unwinding(const struct ht_thread_stack *stack)
{
    return top(stack)->flags & FRAME_UNWINDS ||
           (stack->depth > 1 && top(stack)[-1].flags & FRAME_UNWINDS);
}

static void follow_indirect_jump(struct ht_thread_stack *stack, const struct ht_move *move)
{
    const bool leaves_frame = stack->depth && top(stack)->home != move->home &&
                              !(top(stack)->flags & FRAME_STUB) &&
                              !(move->traits & (HT_TRAIT_ENTRY | HT_TRAIT_PART));

    if (leaves_frame && is_unwinding(stack)) {
        land(stack, move);
        return;
    }
    if (leaves_frame && !may_be_entry(move))
        return_to_frame(stack, move, MOST_SEARCHED_FRAMES);
    follow_jump(stack, move);
}

/* A return that does not go to its caller. Its frames have been popped. */
static void follow_odd_return(struct ht_thread_stack *stack, const struct ht_move *move)
{
    const struct ht_frame *left = &stack->frames[stack->depth];

    if (left->flags & HT_FRAME_INTERRUPT && !(left->flags & FRAME_TRAMPOLINE))
        succeed(stack, move, FRAME_TRAMPOLINE | FRAME_PART);
    else if (move->traits & HT_TRAIT_ENTRY) /* a retpoline, or a call from untraced code */
        succeed(stack, move, 0);
    else
        land(stack, move);
}

HOT void follow_return(struct ht_thread_stack *stack, const struct ht_move *move)
{
    if (HT_UNLIKELY(!stack->depth))
        push_outer(stack, move);
    else if (HT_UNLIKELY(pop_call(stack)->return_address != move->address))
        follow_odd_return(stack, move);
    else if (HT_UNLIKELY(!stack->depth || top(stack)->home != move->home))
        follow_jump(stack, move);
}

HOT void follow_call(struct ht_thread_stack *stack, const struct ht_move *move, uint64_t link)
{
    /* A call of the next instruction only reads the program counter, or went to untraced code. */
    if (HT_LIKELY(move->address != link) || move->traits & HT_TRAIT_ENTRY)
        push(stack, move, link, 0);
    else
        follow_jump(stack, move);
}

static void follow_branch(struct ht_thread_stack *stack, const struct ht_move *move,
                          enum ht_exit exit, uint64_t link)
{
    if (exit == HT_EXIT_CALL)
        follow_call(stack, move, link);
    else if (exit == HT_EXIT_RETURN)
        follow_return(stack, move);
    else if (exit == HT_EXIT_INDIRECT)
        follow_indirect_jump(stack, move);
    else if (exit == HT_EXIT_ROLLBACK)
        land(stack, move);
    else
        follow_jump(stack, move);
}

/* Pops a handler, and takes up the pause that it came in. */
static void leave_handler(struct ht_thread_stack *stack, uint32_t index)
{
    const struct ht_frame *frame = &stack->frames[index];

    stack->pause = (struct ht_pause){frame->return_address, frame->interrupted_link,
                                     frame->interrupted_exit, .trapped = true, .untraced = true};
    pop_to(stack, index);
}

static bool resumes_at(const struct ht_pause *pause, uint64_t address)
{
    return pause->resume - address <= (pause->trapped ? LONGEST_TRAP_INSTRUCTION : 0);
}

/* Takes note of how the last step ended, when no step follows from it. `address` is where it led,
 * or 0. */
static void pause_after(struct ht_thread_stack *stack, const struct ht_move *move, uint64_t address)
{
    struct ht_pause *pause = &stack->pause;

    if (move->exit == HT_EXIT_PAUSE)
        return;
    *pause = (struct ht_pause){.resume = address, .link = move->link, .exit = move->exit};
    if (move->exit == HT_EXIT_TRAP) {
        *pause = (struct ht_pause){.resume = move->link, .trapped = true};
    } else if (move->exit == HT_EXIT_TRAP_RETURN) {
        uint32_t depth = stack->depth;
        while (depth && !(stack->frames[depth - 1].flags & HT_FRAME_INTERRUPT))
            depth--;
        if (depth)
            leave_handler(stack, depth - 1);
        else
            pop_to(stack, 0);
    } else if (move->exit == HT_EXIT_RETURN && stack->depth &&
               (move->kind == HT_MOVE_END || top(stack)->return_address == address) &&
               !(stack->frames[call_of(stack, stack->depth - 1)].flags & HT_FRAME_INTERRUPT)) {
        /* The time away belongs to the caller. */
        *pause = (struct ht_pause){address, pop_call(stack)->return_address, .returned = true};
    }
}

static void resume_after_trap(struct ht_thread_stack *stack, const struct ht_move *move)
{
    if (stack->pause.untraced && stack->depth && !resumes_at(&stack->pause, move->address)) {
        const uint32_t call = call_of(stack, stack->depth - 1);
        if (stack->frames[call].flags & FRAME_TRAMPOLINE)
            leave_handler(stack, call);
    }

    const struct ht_pause pause = stack->pause;
    if (resumes_at(&pause, move->address)) {
        follow_branch(stack, move, pause.exit, pause.link);
    } else if (!pause.untraced || may_be_entry(move)) {
        struct ht_frame *frame = push(stack, move, pause.resume, HT_FRAME_INTERRUPT);
        frame->interrupted_exit = pause.exit;
        frame->interrupted_link = pause.link;
    } else {
        land(stack, move);
    }
}

/* Tracing was off for a while, as under an address filter. */
static void resume_after_absence(struct ht_thread_stack *stack, const struct ht_move *move)
{
    const struct ht_pause pause = stack->pause;
    const bool entry = move->traits & HT_TRAIT_ENTRY;

    if (entry && (pause.returned || !stack->depth))
        push(stack, move, pause.link, 0);
    else if (pause.resume == move->address || pause.link == move->address ||
             (pause.exit == HT_EXIT_CALL && entry))
        follow_branch(stack, move, pause.exit, pause.link);
    else if (stack->depth && top(stack)->return_address == move->address)
        follow_return(stack, move);
    else if (entry)
        push(stack, move, 0, 0);
    else
        land(stack, move);
}

static void resume(struct ht_thread_stack *stack, const struct ht_move *move)
{
    if (!stack->in_stretch) {
        start_stretch(stack);
        push(stack, move, 0, move->traits & HT_TRAIT_ENTRY ? 0 : HT_FRAME_INFERRED);
        return;
    }
    /* x86 serialises by returning from a pretended interrupt to the next instruction. */
    if (move->exit == HT_EXIT_TRAP_RETURN && move->address == move->link)
        return;
    pause_after(stack, move, 0);
    if (stack->pause.trapped)
        resume_after_trap(stack, move);
    else
        resume_after_absence(stack, move);
}

static void follow_event(struct ht_thread_stack *stack, const struct ht_move *move)
{
    struct ht_pause *pause = &stack->pause;

    if (move->kind == HT_MOVE_EXCEPTION) {
        pause_after(stack, move, move->address);
        /* A second exception before any step only delays the return from the first. */
        if (!pause->trapped)
            pause->resume = move->address;
        pause->trapped = true;
        pause->untraced = false;
    } else if (move->kind == HT_MOVE_END) {
        pause_after(stack, move, move->address);
        pause->untraced = true;
    } else {
        end_stretch(stack);
        stack->after_gap = move->kind != HT_MOVE_PROGRAM;
        if (move->kind == HT_MOVE_GAP && stack->output->options.changes) {
            announce(stack, HT_CALL_GAP, HT_NO_FUNCTION, 0);
            arrlast(stack->output->events).gap = move->gap;
        }
    }
}

void ht_thread_stack_move(struct ht_thread_stack *stack, const struct ht_move *moves, size_t count,
                          uint64_t end_instructions, uint64_t end_time)
{
    const uint64_t first = stack->instructions;
    const uint64_t start_time = stack->time;
    const uint64_t span = end_time - start_time;
    /* Time for each instruction, in 1/65536; the product below is at most `span` << 16. */
    const bool interpolates = count && end_instructions > first && span && !(span >> 47);
    const uint64_t pace = interpolates ? (span << 16) / (end_instructions - first) : 0;
    const size_t nodes = arrlenu(stack->tree.nodes);

    for (const struct ht_move *move = moves; count; count--, move++) {
        stack->instructions = move->instructions;
        stack->time = start_time + ((move->instructions - first) * pace >> 16);
        charge(stack);
        if (HT_UNLIKELY(move->kind != HT_MOVE_STEP))
            follow_event(stack, move);
        else if (move->exit == HT_EXIT_CALL)
            follow_call(stack, move, move->link);
        else if (move->exit == HT_EXIT_RETURN)
            follow_return(stack, move);
        else if (move->exit == HT_EXIT_TRAP || move->exit == HT_EXIT_TRAP_RETURN ||
                 move->exit == HT_EXIT_PAUSE)
            resume(stack, move);
        else
            follow_branch(stack, move, move->exit, move->link);
    }
    stack->instructions = end_instructions;
    stack->time = end_time;
    stack->output->nodes += arrlenu(stack->tree.nodes) - nodes;
}

void ht_thread_stack_start_clock(struct ht_thread_stack *stack, uint64_t time)
{
    stack->timed = true;
    stack->time = stack->charged_time = time;
    for (uint32_t i = 0; i < stack->depth; i++)
        stack->frames[i].start_time = time;
}

void ht_thread_stack_shed_tree(struct ht_thread_stack *stack)
{
    if (!stack->tree.nodes)
        return;
    stack->output->nodes -= arrlenu(stack->tree.nodes);
    hand_tree_over(stack);
    add_root(stack);
    for (uint32_t i = 0; i < stack->depth; i++)
        place_in_tree(stack, &stack->frames[i]);
    stack->output->nodes += arrlenu(stack->tree.nodes);
}

void ht_thread_stack_end_stretch(struct ht_thread_stack *stack)
{
    stack->output->nodes -= arrlenu(stack->tree.nodes);
    charge(stack);
    end_stretch(stack);
}

void ht_thread_stack_release(struct ht_thread_stack *stack)
{
    free_frames(stack);
    ht_call_tree_release(&stack->tree);
    arrfree(stack->roots);
}
