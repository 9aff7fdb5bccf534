/* Pushing and popping a thread's frames, and counting them. Private to this folder. */
#pragma once

#include "common/flow/stack/thread_stack.h"

#define HOT static inline __attribute__((always_inline))

/* Beyond those of ht_frame_flag. */
enum {
    FRAME_STUB = 1 << 8,       /* the next function that it jumps to takes its place */
    FRAME_TRAMPOLINE = 1 << 9, /* what a signal handler has returned to */
    FRAME_SET_JUMP = 1 << 10,
    FRAME_UNWOUND = 1 << 11, /* its clean-ups have run */
    FRAME_PART = 1 << 12,    /* no call of its own */
    FRAME_UNWINDS = 1 << 13,
    FRAME_NO_CALL = HT_FRAME_INFERRED | FRAME_PART,
};

void ht_frames_announce(struct ht_thread_stack *stack, enum ht_call_change change,
                        uint32_t function, unsigned flags);
void ht_frames_make_room(struct ht_thread_stack *stack);
void ht_frames_apply_traits(struct ht_thread_stack *stack, struct ht_frame *frame,
                            const struct ht_move *move);
/* The flow is back in a function that was running before the stretch began. */
void ht_frames_push_outer(struct ht_thread_stack *stack, const struct ht_move *move);
void ht_frames_end_stretch(struct ht_thread_stack *stack);
void ht_frames_start_stretch(struct ht_thread_stack *stack);

HOT struct ht_frame *top(const struct ht_thread_stack *stack)
{
    return &stack->frames[stack->depth - 1];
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
        ht_frames_announce(stack, HT_CALL_LEAVE, frame->function, frame->flags);
}

static inline void pop_to(struct ht_thread_stack *stack, uint32_t depth)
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
static inline uint32_t call_of(const struct ht_thread_stack *stack, uint32_t index)
{
    while (index && stack->frames[index].flags & HT_FRAME_TAIL)
        index--;
    return index;
}

HOT void place_in_tree(struct ht_thread_stack *stack, struct ht_frame *frame)
{
    const uint32_t parent = frame > stack->frames ? frame[-1].node : arrlast(stack->roots);

    frame->node =
        ht_call_tree_child(&stack->tree, parent, frame->function, frame->flags & HT_FRAME_INFERRED);
}

HOT struct ht_frame *push_silently(struct ht_thread_stack *stack, const struct ht_move *move,
                                   uint64_t return_address, unsigned flags)
{
    if (HT_UNLIKELY(stack->depth == stack->room))
        ht_frames_make_room(stack);

    struct ht_frame *frame = &stack->frames[stack->depth++];
    frame->return_address = return_address;
    frame->first_instruction = stack->instructions;
    frame->start_time = stack->time;
    frame->function = frame->home = move->home;
    frame->flags = (uint16_t)flags;
    if (move->traits & ~HT_TRAIT_ENTRY)
        ht_frames_apply_traits(stack, frame, move);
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
        ht_frames_announce(stack, HT_CALL_ENTER, frame->function, frame->flags);
    return frame;
}
