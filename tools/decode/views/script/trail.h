/* How each thread got to where it is: its open calls and its latest branches. */
#pragma once

#include "common/flow/stack/stacks.h"
#include "tools/decode/views/script/entry.h"

struct thread_trail {
    struct ht_flow flow;            /* its latest, for the stacks to know it by */
    struct branch_record *branches; /* a vector, oldest first */
};

/* Starts zeroed but for the first three. */
struct trails {
    const struct ht_history *history;
    struct ht_stacks *stacks; /* owned; NULL where no calls are wanted */
    size_t most_branches;
    struct {
        int64_t key;
        struct thread_trail *value;
    } * threads;
    /* What the last entry was lent. */
    struct ht_stack_frame *frames;
    uint64_t *callchain;
    struct branch_record *branches;
};

struct thread_trail *trails_enter(struct trails *trails, const struct ht_flow *flow);
/* NULL for a thread that no flow was seen of. */
struct thread_trail *trails_find(struct trails *trails, int32_t tid);
void trails_add_branch(const struct trails *trails, struct thread_trail *trail, uint64_t from,
                       uint64_t to);
uint32_t trails_depth(const struct trails *trails, const struct thread_trail *trail);
/* Lends the entry up to that many frames and branches, until the next call. */
void trails_attach(struct trails *trails, const struct thread_trail *trail, struct entry *entry,
                   size_t frames, size_t branches);
void trails_release(struct trails *trails);
