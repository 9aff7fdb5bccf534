/* Follows one segment, an item at a time: keeps track of whether the path is known, reports events
 * and gaps, and picks the path up again after one. Both engines are built on it. The tuned engine
 * takes the common items off its hands, and the reference engine has libipt lead it. */
#pragma once

#include "x86_64/decode/return_stack.h"
#include "x86_64/decode/route.h"
#include "x86_64/decode/timekeeper.h"
#include "x86_64/decode/trial.h"

/* A second decoder, which has the last word on which instructions ran. */
struct ht_pt_guide {
    /* Starts it at the follower's place, with an empty return stack. */
    void (*restart)(struct ht_pt_follower *follower);
    /* The address of its next instruction; false where it has none. */
    bool (*next_address)(struct ht_pt_follower *follower, uint64_t *address);
    /* Takes its next instructions, and says whether they are those of `block`. */
    bool (*pass)(struct ht_pt_follower *follower, const struct ht_block *block);
};

enum ht_pt_state {
    HT_PT_OFF,  /* nothing is being traced */
    HT_PT_ON,   /* `ip` is the next instruction */
    HT_PT_LOST, /* after a gap, until the trace gives an address */
};

/* Starts with ht_pt_follower_init. */
struct ht_pt_follower {
    struct ht_walker *walker;
    const struct ht_pt_trace *trace;
    const struct ht_pt_segment *segment;
    struct ht_pt_reader reader;
    struct ht_pt_timekeeper keeper;

    enum ht_pt_state state;
    ht_isa isa;
    uint64_t ip;
    uint64_t tnt; /* the bits not yet used, as a TNT payload */
    struct ht_pt_return_stack returns;
    struct ht_pt_route route;

    /* What emptied the return stack since the last PSB, if a gap did. */
    struct ht_flow_event last_gap;
    /* Code that did not match. The path is not picked up in it before the next PSB. */
    const struct ht_image *suspect;
    const struct ht_image *convict; /* stays the suspect at each PSB, until a trial clears it */
    bool tried;                     /* a trial has been held in this segment */
    struct ht_pt_trial *trial;      /* in a copy that looks ahead, and reports nothing */

    const struct ht_pt_guide *guide; /* NULL in the tuned engine */
    bool guide_is_behind;            /* it must restart before it is asked again */
    uint32_t guide_depth;            /* how many of the newest calls its own stack has on top */
};

void ht_pt_follower_init(struct ht_pt_follower *follower, const struct ht_trace *trace,
                         struct ht_walker *walker, const struct ht_pt_guide *guide);
void ht_pt_follower_release(struct ht_pt_follower *follower);

void ht_pt_follower_start(struct ht_pt_follower *follower, const struct ht_segment *segment);
/* Takes one item, or one TNT bit. False at the end of the segment. */
bool ht_pt_follow(struct ht_pt_follower *follower);
/* Tracing was off, and goes on at `address`. */
void ht_pt_follower_begin(struct ht_pt_follower *follower, uint64_t address);
