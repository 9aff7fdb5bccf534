/* One worker's counters. A step costs one increment; all else waits until they are settled. */
#pragma once

#include "common/flow/block_table.h"
#include "common/flow/totals.h"

/* Starts zeroed but for `by_thread`. */
struct ht_tally {
    bool by_thread;
    uint64_t *passes;        /* a vector, by step; those not yet in `totals` */
    ht_step *touched;        /* by thread only: the blocks that have such passes */
    struct ht_thread thread; /* and whose they are */
    size_t merged_blocks;    /* how many entries `totals` had when it was last merged */
    struct ht_totals totals;
};

void ht_tally_add(struct ht_tally *tally, const struct ht_block_table *table,
                  enum ht_engine_kind engine, const struct ht_flow *batch);
/* Brings `totals` up to date; due before the table is dropped. */
void ht_tally_settle(struct ht_tally *tally, const struct ht_block_table *table);
void ht_tally_release(struct ht_tally *tally);
