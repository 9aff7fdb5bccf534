/* One thread's frames, and the rules by which they follow its moves. Private to this folder. */
#pragma once

#include "common/flow/stack/stacks.h"

/* How the flow left a step. */
enum __attribute__((packed)) ht_exit {
    HT_EXIT_DIRECT, /* by a direct jump, or none */
    HT_EXIT_INDIRECT,
    HT_EXIT_CALL,
    HT_EXIT_RETURN,
    HT_EXIT_TRAP,
    HT_EXIT_TRAP_RETURN,
    HT_EXIT_ROLLBACK, /* a transaction aborted */
    HT_EXIT_PAUSE,    /* an event has taken note of the exit */
};

enum __attribute__((packed)) ht_move_kind {
    HT_MOVE_STEP,
    HT_MOVE_EXCEPTION,
    HT_MOVE_END,
    HT_MOVE_GAP,
    HT_MOVE_FORGET,  /* the path is unknown, with no gap to show */
    HT_MOVE_PROGRAM, /* an exec */
};

/* An event, or the arrival at a step that may change the stack. 40 bytes. */
struct ht_move {
    uint64_t address;
    uint64_t link;         /* the end of the step before */
    uint64_t instructions; /* that the thread ran before it */
    uint64_t offset;       /* of `address` in its image */
    uint32_t home;         /* the function that holds it */
    enum ht_move_kind kind;
    enum ht_exit exit; /* of the step before */
    uint8_t traits;
    enum ht_gap gap;
};

/* What all threads write to. */
struct ht_stack_output {
    struct ht_stacks_options options;
    struct ht_functions functions;
    struct ht_numbering entries;  /* functions without a symbol, by offset and home */
    struct ht_call_event *events; /* a vector */
    size_t frame_room;            /* held by all threads */
    size_t nodes;                 /* in their trees */
};

/* Why the next step does not simply follow from the last. */
struct ht_pause {
    uint64_t resume; /* where the thread would go on; 0 where unknown */
    uint64_t link;
    enum ht_exit exit;
    bool trapped;  /* a handler may run first */
    bool untraced; /* code ran that the trace leaves out */
    bool returned; /* `exit` has had its effect, and `link` is where it was due to lead */
};

struct ht_thread_stack {
    struct ht_frame *frames;
    uint32_t depth;
    uint32_t room;
    struct ht_stack_output *output;
    /* The clocks at the move in hand, and where the innermost frame was last charged. */
    uint64_t instructions;
    uint64_t time;
    uint64_t charged_instructions;
    uint64_t charged_time;
    struct ht_pause pause;
    uint32_t number;
    uint32_t outer_frames; /* that have come to light in this stretch */
    bool long_jumping;
    bool in_stretch;
    bool after_gap;
    bool timed;

    /* The stretch's own tree. Each outer frame that comes to light starts a new root, whose first
     * child stands for the root before it. */
    struct ht_call_tree tree;
    uint32_t *roots; /* a vector */
};

/* Times run evenly from stack->time to `end_time`, which the thread reaches at `end_instructions`.
 */
void ht_thread_stack_move(struct ht_thread_stack *stack, const struct ht_move *moves, size_t count,
                          uint64_t end_instructions, uint64_t end_time);
/* The thread's first time, which all that it has done so far is put at. */
void ht_thread_stack_start_clock(struct ht_thread_stack *stack, uint64_t time);
/* Hands its tree over, to save memory. Frames that come to light later will not be above it. */
void ht_thread_stack_shed_tree(struct ht_thread_stack *stack);
void ht_thread_stack_end_stretch(struct ht_thread_stack *stack);
void ht_thread_stack_release(struct ht_thread_stack *stack);
