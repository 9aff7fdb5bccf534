/* Call stacks, rebuilt from flow. Each thread has one, whichever CPU it runs on. docs/views.md
 * gives the rules. A stretch is a thread's flow from its start, or from a gap, up to the next gap:
 * the frames that were open before it are learnt only as it returns to them. */
#pragma once

#include "common/base/notices.h"
#include "common/flow/flow.h"
#include "common/flow/stack/call_tree.h"
#include "common/flow/stack/durations.h"

struct ht_stacks;

enum {
    /* Of all threads together. A thread that would pass it starts a new stretch. */
    HT_STACKS_MOST_FRAMES = 1 << 18
};

enum ht_frame_flag {
    HT_FRAME_INFERRED = 1 << 0,   /* it was not seen to start */
    HT_FRAME_TAIL = 1 << 1,       /* jumped to, so it returns together with the frame outside it */
    HT_FRAME_INTERRUPT = 1 << 2,  /* the handler of a signal, exception or system call */
    HT_FRAME_UNFINISHED = 1 << 3, /* in HT_CALL_LEAVE: its stretch ended first */
};

/* 48 bytes. */
struct ht_frame {
    uint64_t return_address; /* 0 where unknown */
    uint64_t first_instruction;
    uint64_t start_time;
    uint32_t function; /* in ht_stacks_functions */
    uint16_t flags;

    /* The rest is private. */
    uint8_t interrupted_exit;
    uint32_t home; /* the function of its code, which differs where that has no symbol */
    uint32_t node;
    uint64_t interrupted_link;
};

enum __attribute__((packed)) ht_call_change {
    HT_CALL_STRETCH, /* one starts, with no frames */
    HT_CALL_ENTER,
    HT_CALL_LEAVE,
    HT_CALL_OUTER, /* the stack is empty, and all of the stretch so far ran inside `function` */
    HT_CALL_GAP,
};

/* 32 bytes. */
struct ht_call_event {
    uint64_t instructions; /* that the thread has run */
    uint64_t time;         /* 0 until the thread has one */
    uint32_t thread;       /* for ht_stacks_thread */
    uint32_t function;
    enum ht_call_change change;
    uint8_t flags; /* of the frame */
    enum ht_gap gap;
};

/* With all of it zero, only ht_stacks_frames has anything to show. The pointers are borrowed. */
struct ht_stacks_options {
    const struct ht_history *history; /* to notice an exec; may be NULL */
    /* Spreads the time between two time events evenly over the instructions between them. The
     * stacks then lag behind the flow until ht_stacks_finish. */
    bool timed;
    struct ht_notices *notices; /* told where much of the flow gets no time; may be NULL */
    struct ht_call_tree *tree;  /* complete after ht_stacks_finish */
    struct ht_durations *durations;
    /* Takes the changes in batches, each thread's in order. */
    void (*changes)(void *context, const struct ht_call_event *events, size_t count);
    void *context;
};

struct ht_stacks *ht_stacks_new(const struct ht_stacks_options *options);
void ht_stacks_free(struct ht_stacks *stacks);
HT_DEFINE_AUTO(struct ht_stacks, ht_stacks_free)

/* Takes all that is left of `flow`. */
void ht_stacks_follow(struct ht_stacks *stacks, struct ht_flow *flow);
/* For an untimed caller that looks at the stack in between: some of the flow's steps, then its
 * event, if there is one. */
void ht_stacks_follow_run(struct ht_stacks *stacks, const struct ht_flow *flow,
                          const struct ht_run *run);
/* Leaves every open frame. */
void ht_stacks_finish(struct ht_stacks *stacks);
/* Gets ready for another run over the same capture. The functions keep their numbers. */
void ht_stacks_rewind(struct ht_stacks *stacks);

/* The frames of the flow's thread, outermost first, until the next call. The last is that of the
 * last step: a call or return takes effect with the step that it leads to. */
const struct ht_frame *ht_stacks_frames(struct ht_stacks *stacks, const struct ht_flow *flow,
                                        size_t *depth);
struct ht_functions *ht_stacks_functions(struct ht_stacks *stacks);

struct ht_traced_thread {
    struct ht_thread id;
    int32_t cpu; /* where it first ran */
    uint32_t stream;
    uint64_t instructions;
    uint64_t first_time;
    uint64_t time;   /* its latest */
    uint64_t stamps; /* how often its time moved on */
    enum ht_time_quality quality;
};

/* Threads are numbered from 0 as they appear; NULL past the last. Trace with no thread, or of the
 * idle task, counts as one thread for each stream. */
const struct ht_traced_thread *ht_stacks_thread(const struct ht_stacks *stacks, uint32_t number);

/* What the times of the threads are. It is unknown where they are in two units, or where threads
 * with none ran more than a hundredth of what the others did. */
enum ht_time_quality ht_stacks_clock(const struct ht_stacks *stacks);
