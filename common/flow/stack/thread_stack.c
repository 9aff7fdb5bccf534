#include "common/flow/stack/thread_stack.h"

#include "common/flow/stack/frames.h"

enum {
    MOST_TAIL_FRAMES = 32,
    /* Bounds a search that may pop nothing, and so would not pay for itself. */
    MOST_SEARCHED_FRAMES = 1024,
    LONGEST_TRAP_INSTRUCTION = 4, /* a system call is restarted by going back over it */
};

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

/* Code without symbols all has one home. A place in it is taken to belong to the nearest function
 * that was entered below it. */
static uint64_t distance_into(const struct ht_thread_stack *stack, const struct ht_frame *frame,
                              const struct ht_move *move)
{
    const uint64_t start = stack->output->functions.list[frame->function].offset;

    return start <= move->offset ? move->offset - start : UINT64_MAX;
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
            if (!fitting || distance_into(stack, frame, move) <
                                distance_into(stack, &stack->frames[fitting - 1], move)) {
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
        ht_frames_push_outer(stack, move);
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
        ht_frames_push_outer(stack, move);
}

static bool is_unwinding(const struct ht_thread_stack *stack)
{
    return top(stack)->flags & FRAME_UNWINDS ||
           (stack->depth > 1 && top(stack)[-1].flags & FRAME_UNWINDS);
}

static void follow_indirect_jump(struct ht_thread_stack *stack, const struct ht_move *move)
{
    const bool leaves_frame = stack->depth && top(stack)->home != move->home &&
                              !(top(stack)->flags & FRAME_STUB) && !(move->traits & HT_TRAIT_ENTRY);
    /* A jump table may lead to a cold part. So may unwinding, but only if that made the call. */
    const bool to_part = move->traits & HT_TRAIT_PART;
    const bool unwinds = leaves_frame && is_unwinding(stack);

    if (unwinds && !to_part) {
        land(stack, move);
        return;
    }
    if (unwinds || (leaves_frame && !to_part && !may_be_entry(move)))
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
        ht_frames_push_outer(stack, move);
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
        ht_frames_start_stretch(stack);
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
        ht_frames_end_stretch(stack);
        stack->after_gap = move->kind != HT_MOVE_PROGRAM;
        if (move->kind == HT_MOVE_GAP && stack->output->options.changes) {
            ht_frames_announce(stack, HT_CALL_GAP, HT_NO_FUNCTION, 0);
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
