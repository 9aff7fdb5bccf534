/* The other side of a walker: setting it up, and receiving what the engine made. */
#pragma once

#include "common/flow/block_table.h"
#include "common/flow/exec_trail.h"
#include "common/flow/selection.h"
#include "common/flow/walker.h"

/* All of it is borrowed for the walker's life. */
struct ht_walker_setup {
    struct ht_block_table *table;
    const struct ht_selection *selection;
    const atomic_bool *cancelled;
    struct ht_notices *notices;
    struct ht_exec_trail *trail; /* or NULL */
    bool timed;
    /* Receives each batch that is selected and not empty. */
    void (*deliver)(void *context, struct ht_flow *batch);
    void *context;
};

struct ht_walker *ht_walker_new(const struct ht_walker_setup *setup);
void ht_walker_free(struct ht_walker *walker);
/* It has met so much code that a new walker and table should take over, to bound memory. */
bool ht_walker_worn(struct ht_walker *walker);
/* Before an engine decodes `segment`. The last batch takes an ht_walker_flush after it. */
void ht_walker_start(struct ht_walker *walker, const struct ht_segment *segment);
