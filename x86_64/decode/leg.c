#include "x86_64/decode/leg.h"

#include "x86_64/decode/return_stack.h"
#include "x86_64/decode/route.h"

ht_step ht_pt_link(struct ht_walker *walker, ht_step step)
{
    if (walker->links[step])
        return walker->links[step];

    const struct ht_block *block = ht_block_of(walker->blocks, step);
    const ht_step next = ht_walker_enter(walker, ht_pt_successor(block, step), block->isa);
    if (ht_walker_may_link(walker, step, next))
        walker->links[step] = next;
    return next;
}

/* The same, but 0 unless it holds in every space. */
static ht_step lasting_link(struct ht_walker *walker, ht_step step)
{
    ht_pt_link(walker, step);
    return walker->links[step];
}

static bool take_bit(struct ht_pt_leg *leg)
{
    const unsigned left = ht_pt_tnt_count(leg->rest) - 1;
    const bool taken = leg->rest >> left & 1;

    leg->rest = (uint8_t)ht_pt_tnt_keep(leg->rest, left);
    return taken;
}

/* Adds the block at leg->next. False where it does not fit, or is not the common case. */
static bool extend(struct ht_pt_leg *leg, struct ht_walker *walker, bool to_tip)
{
    const ht_step step = leg->next;
    const struct ht_block *block = ht_block_of(walker->blocks, step);
    const bool is_return = block->branch == HT_BRANCH_RETURN;
    bool taken = block->branch > HT_BRANCH_WAYPOINT;

    if (leg->count == HT_PT_LEG_STEPS ||
        (to_tip ? block->conditional : block->indirect && !is_return))
        return false;
    if (!to_tip && ht_pt_needs_trace(block))
        taken = take_bit(leg);
    if (is_return && !taken)
        return false;
    if (ht_pt_is_stacked(block)) {
        if (leg->call_count == HT_PT_LEG_CALLS)
            return false;
        leg->calls[leg->call_count++] = step;
    }
    leg->steps[leg->count++] = step | taken;
    leg->returns = is_return && !leg->call_count;
    if (is_return && leg->call_count) {
        const ht_step call = leg->calls[--leg->call_count];
        leg->next = to_tip ? 0 : lasting_link(walker, call);
        return to_tip || leg->next;
    }
    leg->next = block->indirect ? 0 : lasting_link(walker, step | taken);
    return true;
}

void ht_pt_leg_build(struct ht_pt_leg *leg, struct ht_walker *walker, ht_step step, unsigned tnt)
{
    struct ht_pt_leg draft = {.key = ht_pt_leg_key(step, tnt), .next = step, .rest = (uint8_t)tnt};

    *leg = draft;
    while (draft.next) {
        const bool decided = ht_pt_needs_trace(ht_block_of(walker->blocks, draft.next));
        if (!extend(&draft, walker, tnt == HT_PT_LEG_TO_TIP))
            return;
        if (decided)
            *leg = draft;
        if (decided && draft.rest == 1)
            return;
    }
}
