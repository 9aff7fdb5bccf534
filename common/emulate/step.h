/* What an emulated CPU does, in terms that suit every instruction set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ht_step_kind {
    HT_STEP_PLAIN,
    HT_STEP_BARRIER,     /* falls through, but some trace units mark it as they do a branch */
    HT_STEP_SYSTEM_CALL, /* or any trap that is taken after its instruction has completed */
    HT_STEP_CONDITIONAL,
    HT_STEP_JUMP,
    HT_STEP_CALL,
    HT_STEP_INDIRECT_JUMP,
    HT_STEP_INDIRECT_CALL,
    HT_STEP_RETURN,
};

static inline bool ht_step_is_direct(enum ht_step_kind kind)
{
    return kind >= HT_STEP_CONDITIONAL && kind <= HT_STEP_CALL;
}

static inline bool ht_step_is_indirect(enum ht_step_kind kind)
{
    return kind >= HT_STEP_INDIRECT_JUMP;
}

/* One instruction of a block that qemu translated. A block's steps lie together, and only its last
 * can be other than plain. */
struct ht_true_step {
    uint64_t address;
    int32_t displacement; /* of a direct branch's target, from the next instruction */
    uint16_t index;       /* within the block, which qemu keeps to 512 instructions */
    uint8_t size;
    uint8_t kind; /* enum ht_step_kind */
};

/* A step that was not plain, once its outcome is known. */
struct ht_transfer {
    enum ht_step_kind kind;
    uint64_t next; /* the instruction after it in memory */
    uint64_t to;   /* the one that ran after it */
};

/* Why a thread left user mode. */
enum ht_departure {
    HT_DEPARTURE_SYSTEM_CALL,
    HT_DEPARTURE_INTERRUPT,
    HT_DEPARTURE_FAULT,
    HT_DEPARTURE_UNDEFINED,
    HT_DEPARTURE_BREAKPOINT,
    /* It died just after an indirect branch, to a target that qemu does not tell. */
    HT_DEPARTURE_WILD_BRANCH,
};
