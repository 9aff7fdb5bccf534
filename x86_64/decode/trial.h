/* Intel PT says so little that the wrong code follows it for a few packets by chance. A trial looks
 * ahead from a PSB, so that code which keeps contradicting the trace counts for nothing. */
#pragma once

#include "x86_64/decode/reader.h"

struct ht_pt_follower;

/* What a copy of the follower notes, in place of steps and events. */
struct ht_pt_trial {
    const struct ht_image *accused; /* NULL until the first mismatch, unless it is known before */
    uint32_t agreements;            /* TIP and PSB+ packets that came just where the code says */
    uint32_t mismatches;
    uint32_t syncs;
    bool damaged;
};

void ht_pt_trial_agree(struct ht_pt_trial *trial, const struct ht_image *image);
/* Takes what the follower has just lost its way by, at the end of its route. */
void ht_pt_trial_note_gap(struct ht_pt_follower *follower, enum ht_gap cause, uint64_t address);

/* At the PSB+ that the follower has just read, decides which image the path is not picked up in. */
void ht_pt_hold_trial(struct ht_pt_follower *follower, const struct ht_pt_item *sync);
