#include "arm64/decode/links.h"

bool ht_learn_link(struct ht_walker *walker, ht_step step, bool tracks_calls)
{
    const struct ht_block *block = ht_block_of(walker->blocks, step);
    const bool taken = step & HT_STEP_TAKEN;
    uint32_t link = LINK_INDIRECT;

    if (step <= HT_STEP_TAKEN || !ht_block_has_atom(block) || block->branch == HT_BRANCH_WAYPOINT ||
        !(taken || block->conditional))
        return false;
    if (!block->indirect) {
        link = ht_walker_find(walker, taken ? block->target : ht_block_end(block), block->isa);
        if (!ht_walker_may_link(walker, step, link))
            return false;
    }
    walker->links[step] = tracks_calls && block->branch == HT_BRANCH_CALL ? link | LINK_CALL : link;
    return true;
}
