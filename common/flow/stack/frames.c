#include "common/flow/stack/frames.h"

enum {
    FIRST_ROOM = 16
};

void ht_frames_announce(struct ht_thread_stack *stack, enum ht_call_change change,
                        uint32_t function, unsigned flags)
{
    const struct ht_call_event event = {
        stack->instructions, stack->time, stack->number, function, change, .flags = (uint8_t)flags};

    if (stack->output->options.changes)
        arrput(stack->output->events, event);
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

void ht_frames_end_stretch(struct ht_thread_stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        stack->frames[i].flags |= HT_FRAME_UNFINISHED;
    pop_to(stack, 0);
    hand_tree_over(stack);
    stack->in_stretch = false;
    stack->pause = (struct ht_pause){0};
}

void ht_frames_start_stretch(struct ht_thread_stack *stack)
{
    stack->in_stretch = true;
    stack->outer_frames = 0;
    add_root(stack);
    ht_frames_announce(stack, HT_CALL_STRETCH, HT_NO_FUNCTION, 0);
}

static void free_frames(struct ht_thread_stack *stack)
{
    if (stack->room)
        stack->output->frame_room -= stack->room - FIRST_ROOM;
    free(HT_STEAL(stack->frames));
    stack->room = 0;
}

void ht_frames_make_room(struct ht_thread_stack *stack)
{
    if (stack->room && stack->output->frame_room + stack->room > HT_STACKS_MOST_FRAMES) {
        ht_frames_end_stretch(stack);
        free_frames(stack);
        stack->after_gap = true;
        ht_frames_start_stretch(stack);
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

void ht_frames_apply_traits(struct ht_thread_stack *stack, struct ht_frame *frame,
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

void ht_frames_push_outer(struct ht_thread_stack *stack, const struct ht_move *move)
{
    pop_to(stack, 0);
    if (++stack->outer_frames > HT_STACKS_MOST_FRAMES) {
        ht_frames_end_stretch(stack);
        stack->after_gap = true;
        ht_frames_start_stretch(stack);
    }
    add_root(stack);
    push_silently(stack, move, 0, HT_FRAME_INFERRED);
    ht_frames_announce(stack, HT_CALL_OUTER, move->home, HT_FRAME_INFERRED);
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
    ht_frames_end_stretch(stack);
}

void ht_thread_stack_release(struct ht_thread_stack *stack)
{
    free_frames(stack);
    ht_call_tree_release(&stack->tree);
    arrfree(stack->roots);
}
