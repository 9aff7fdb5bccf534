/* What an engine works with: one worker's block table, the thread and address space of the moment,
 * and the batch being filled. The two engines of an architecture make the same steps and events. */
#pragma once

#include "common/flow/segment.h"

enum {
    /* An engine may write this many steps past `limit` before it calls ht_walker_flush. */
    HT_WALKER_SLACK = 256,
    HT_WALKER_RECENT = 8192,
};

/* 16 bytes. */
struct ht_recent_block {
    uint64_t address;
    uint32_t tag; /* the space and the instruction set */
    ht_step step;
};

/* A hot loop keeps `out` and `links` in locals. It stores `out` before any call below, and loads
 * both again after it. */
struct ht_walker {
    ht_step *out; /* where the next step goes */
    const ht_step *limit;
    const ht_step *first_step; /* of the batch */
    struct ht_flow_event *next_event;
    const struct ht_flow_event *event_limit;
    /* One word for each step, 0 at first, for the tuned engine to keep the step's successor in. */
    uint32_t *links;
    const struct ht_blocks *blocks;
    /* Time, cycle and sync events are wanted. Without that, an engine need report time only where
     * it passes `deadline`. */
    bool timed;
    bool follows_execs; /* see exec_trail.h */
    /* The time at which the thread, the space or the selection next changes; UINT64_MAX if never.
     */
    uint64_t deadline;
    uint32_t space_tag; /* changes with the space; its low 8 bits are 0 */
    struct ht_recent_block recent[HT_WALKER_RECENT];
};

/* The not-taken step of the block at `address` in the current space, or 0 where no code is there.
 */
ht_step ht_walker_find(struct ht_walker *walker, uint64_t address, ht_isa isa);

static inline size_t ht_walker_slot(uint64_t address)
{
    return (address ^ address >> 2 ^ address >> 14) % HT_WALKER_RECENT;
}

/* The same, through a cache: for the targets of indirect branches. */
static inline ht_step ht_walker_enter(struct ht_walker *walker, uint64_t address, ht_isa isa)
{
    const struct ht_recent_block *recent = &walker->recent[ht_walker_slot(address)];

    if (HT_LIKELY(recent->address == address && recent->tag == (walker->space_tag | isa)))
        return recent->step;
    return ht_walker_find(walker, address, isa);
}

/* A block of the instructions of `step` that lie before `end`, with no branch. It is 0 where `end`
 * is not the start of one of the block's later instructions. */
ht_step ht_walker_cut(struct ht_walker *walker, ht_step step, uint64_t end);

/* Whether `to` is at its address wherever `from` is, so that a link between them cannot go stale.
 */
bool ht_walker_may_link(const struct ht_walker *walker, ht_step from, ht_step to);

/* The code from `address` to the end of its region in the current space; for reference engines. */
struct ht_bytes ht_walker_code(struct ht_walker *walker, uint64_t address);
const struct ht_region *ht_walker_region(struct ht_walker *walker, uint64_t address);

/* Hands the batch on, and makes room. */
void ht_walker_flush(struct ht_walker *walker);
/* The view wants no more. An engine with a long way to go may return early. */
bool ht_walker_cancelled(const struct ht_walker *walker);

static inline void ht_walker_step(struct ht_walker *walker, ht_step step)
{
    *walker->out++ = step;
    if (HT_UNLIKELY(walker->out >= walker->limit))
        ht_walker_flush(walker);
}

/* For ht_walker_event: places a gap, and says whether it tells anything new. */
bool ht_walker_note_gap(struct ht_walker *walker, struct ht_flow_event *gap);

/* Likewise: moves on to the next program, where a beginning or a gap shows that it runs. */
void ht_walker_follow_execs(struct ht_walker *walker, struct ht_flow_event event);

/* Any event but a time. The walker fills in the position, and the region of a gap. A gap that only
 * repeats the one before it, with no step between them, is dropped. A beginning or a gap may change
 * the space. */
static inline __attribute__((always_inline)) void ht_walker_event(struct ht_walker *walker,
                                                                  struct ht_flow_event event)
{
    /* Inline, since a copy of the event would stall on its narrow stores. */
    if (!walker->timed && (event.kind == HT_EVENT_CYCLES || event.kind == HT_EVENT_SYNC))
        return;
    if ((event.kind == HT_EVENT_BEGIN || event.kind == HT_EVENT_GAP) &&
        HT_UNLIKELY(walker->follows_execs))
        ht_walker_follow_execs(walker, event);
    *walker->next_event = event;
    walker->next_event->position = (uint32_t)(walker->out - walker->first_step);
    if (event.kind == HT_EVENT_GAP && !ht_walker_note_gap(walker, walker->next_event))
        return;
    if (HT_UNLIKELY(++walker->next_event == walker->event_limit))
        ht_walker_flush(walker);
}

static inline void ht_walker_gap(struct ht_walker *walker, enum ht_gap cause, uint64_t address)
{
    ht_walker_event(walker,
                    (struct ht_flow_event){.kind = HT_EVENT_GAP, .gap = cause, .address = address});
}

/* These two may change the space. They return true if so, and the engine then enters its next block
 * afresh. Time that runs backwards is held still, and one far past the segment's end is ignored. */
bool ht_walker_set_time(struct ht_walker *walker, uint64_t time, enum ht_time_quality quality);
bool ht_walker_set_thread(struct ht_walker *walker, int32_t tid);
