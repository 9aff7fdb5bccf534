#include "x86_64/decode/trial.h"

#include "x86_64/decode/follower.h"

enum {
    /* The right code never mismatches, so it is let off soon. Each TNT bit is an item. */
    CLEAN_ITEMS = 512,
    CLEAN_AGREEMENTS = 6,
    MOST_ITEMS = 65536,
    LEAST_MISMATCHES = 3,
    ENOUGH_MISMATCHES = 16,
};

void ht_pt_trial_agree(struct ht_pt_trial *trial, const struct ht_image *image)
{
    trial->agreements += !trial->accused || trial->accused == image;
}

/* Zeros are a page that was not dumped, and a short tail may go on in one. */
static bool holds_nonsense(const struct ht_pt_follower *follower, uint64_t address)
{
    const struct ht_bytes code = ht_walker_code(follower->walker, address);

    return code.size >= HT_INSTRUCTION_MOST_BYTES && ht_load32(code.data);
}

void ht_pt_trial_note_gap(struct ht_pt_follower *follower, enum ht_gap cause, uint64_t address)
{
    struct ht_pt_trial *trial = follower->trial;

    trial->damaged |= cause == HT_GAP_BAD_PACKET;
    if (cause != HT_GAP_CODE_MISMATCH &&
        !(cause == HT_GAP_MISSING_CODE && holds_nonsense(follower, address)))
        return;

    const struct ht_region *region = ht_walker_region(follower->walker, address);
    if (region && !trial->accused)
        trial->accused = region->image;
    /* One such route is proof, and each takes long to follow. */
    if (region && trial->accused == region->image)
        trial->mismatches += follower->route.runs_away ? ENOUGH_MISMATCHES : 1;
}

static bool is_cleared(const struct ht_pt_trial *trial)
{
    return trial->agreements >= CLEAN_AGREEMENTS * (trial->mismatches + 1);
}

/* Only a segment's first trial goes past a PSB, so that no packet is read more than three times. */
static bool is_over(const struct ht_pt_trial *trial, bool first, unsigned items)
{
    return trial->damaged || is_cleared(trial) || trial->mismatches >= ENOUGH_MISMATCHES ||
           (first ? items >= (trial->mismatches ? MOST_ITEMS : CLEAN_ITEMS) : trial->syncs);
}

/* A trial keeps no time, and so would not notice that other code runs after a pause. */
static bool space_may_change(const struct ht_pt_follower *follower)
{
    const struct ht_walker *walker = follower->walker;

    return walker->follows_execs ||
           (walker->deadline && walker->deadline < follower->segment->base.not_after);
}

static struct ht_pt_trial look_ahead(struct ht_pt_follower *follower, const struct ht_pt_item *sync)
{
    struct ht_pt_trial trial = {.accused = follower->convict ?: follower->suspect};
    struct ht_pt_follower copy = *follower;
    const bool ends_at_pause = space_may_change(follower);

    copy.trial = &trial;
    copy.guide = NULL;
    copy.suspect = NULL;
    copy.state = HT_PT_OFF;
    if (sync->has_from)
        ht_pt_follower_begin(&copy, sync->from);
    for (unsigned items = 0; !is_over(&trial, !follower->tried, items); items++)
        if ((ends_at_pause && copy.state == HT_PT_OFF) || !ht_pt_follow(&copy))
            break;
    follower->route = copy.route; /* its vector may have moved */
    return trial;
}

void ht_pt_hold_trial(struct ht_pt_follower *follower, const struct ht_pt_item *sync)
{
    /* Code that ran away is too slow to try again. */
    if ((follower->tried && !follower->suspect) || (follower->convict && follower->route.runs_away))
        return;

    const struct ht_pt_trial trial = look_ahead(follower, sync);
    if (trial.damaged || is_cleared(&trial) || (trial.agreements && !trial.mismatches))
        follower->convict = NULL;
    else if (trial.mismatches >= LEAST_MISMATCHES && 2 * trial.mismatches > trial.agreements)
        follower->convict = trial.accused;
    follower->suspect = follower->convict;
    follower->tried = true;
}
