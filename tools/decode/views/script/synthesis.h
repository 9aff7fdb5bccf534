/* Makes entries from flow: branches, instructions at a period, and the trace's own events. */
#pragma once

#include "common/capture/capture.h"
#include "tools/decode/views/script/entry.h"
#include "tools/decode/views/script/itrace.h"

enum made_kind {
    MADE_BRANCH,
    MADE_INSTRUCTION,
    MADE_TRANSACTION,
    MADE_MESSAGE,
    MADE_SYNC,
    MADE_POWER, /* and one more for each further enum ht_power */
    MADE_KINDS = MADE_POWER + HT_POWER_WAKE + 1,
};

/* All of it is borrowed for the life of the synthesis. */
struct synthesis_setup {
    const struct ht_capture *capture;
    const struct itrace *itrace;
    const struct kind *kinds; /* by enum made_kind; without a name where it is not wanted */
    bool wants_depth;
    void (*take)(void *context, const struct entry *entry);
    void *context;
};

struct synthesis;

struct synthesis *synthesis_new(const struct synthesis_setup *setup);
void synthesis_follow(struct synthesis *synthesis, struct ht_flow *flow);
/* Gives a recorded sample the stacks of its thread, as --itrace=G and L ask. They are valid until
 * the next call of any function here. */
void synthesis_enrich(struct synthesis *synthesis, struct entry *entry);
/* Makes the last entries, and frees it. */
void synthesis_finish(struct synthesis *synthesis);
