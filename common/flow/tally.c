#include "common/flow/tally.h"

#include "common/base/containers.h"

/* Unmerged entries may pile up to this many, or to twice the merged ones. */
enum {
    LOOSE_BLOCKS = 1 << 17
};

static void count_events(struct ht_totals *totals, const struct ht_flow *batch)
{
    for (const struct ht_flow_event *event = batch->next_event; event != batch->end_event;
         event++) {
        totals->messages += event->kind == HT_EVENT_MESSAGE;
        totals->exceptions += event->kind == HT_EVENT_EXCEPTION;
        if (event->kind == HT_EVENT_UNKNOWN_PATH)
            totals->unknown_path += event->value;
        if (event->kind != HT_EVENT_GAP)
            continue;
        totals->gaps[event->gap]++;
        totals->skipped_bytes += event->value;
        if (event->gap == HT_GAP_MISSING_CODE || event->gap == HT_GAP_CODE_MISMATCH)
            ht_totals_add_gap(totals, (struct ht_gap_place){
                                          event->gap, event->region ? event->region->image : NULL,
                                          1, event->address, event->address});
    }
}

static void settle_block(struct ht_tally *tally, const struct ht_blocks *blocks, ht_step step)
{
    uint64_t *passes = &tally->passes[step];
    const struct ht_thread anyone = {HT_UNKNOWN_ID, HT_UNKNOWN_ID};

    if (!passes[0] && !passes[HT_STEP_TAKEN])
        return;
    const struct ht_block_count count = {*ht_block_of(blocks, step),
                                         tally->by_thread ? tally->thread : anyone,
                                         passes[0] + passes[HT_STEP_TAKEN], passes[HT_STEP_TAKEN]};
    arrput(tally->totals.blocks, count);
    tally->totals.instructions += count.passes * count.block.instructions;
    passes[0] = passes[HT_STEP_TAKEN] = 0;
}

void ht_tally_settle(struct ht_tally *tally, const struct ht_block_table *table)
{
    struct ht_totals *totals = &tally->totals;

    if (arrlenu(totals->blocks) > HT_MAX(2 * tally->merged_blocks, LOOSE_BLOCKS)) {
        ht_totals_merge_blocks(totals);
        tally->merged_blocks = arrlenu(totals->blocks);
    }
    if (tally->by_thread) {
        while (arrlenu(tally->touched))
            settle_block(tally, &table->blocks, arrpop(tally->touched));
    } else {
        arrsetcap(totals->blocks, arrlenu(totals->blocks) + table->count);
        for (ht_step step = 2; step < arrlenu(tally->passes); step += 2)
            settle_block(tally, &table->blocks, step);
    }
    totals->by_engine[HT_ENGINE_TUNED] =
        totals->instructions - totals->by_engine[HT_ENGINE_REFERENCE];
}

void ht_tally_add(struct ht_tally *tally, const struct ht_block_table *table,
                  enum ht_engine_kind engine, const struct ht_flow *batch)
{
    const ht_step *first = batch->steps + batch->next_step;
    const ht_step *end = batch->steps + batch->end_step;
    const size_t known = arrlenu(tally->passes);
    const size_t needed = 2 * (size_t)table->count;

    if (known < needed)
        memset(arraddnptr(tally->passes, needed - known), 0, (needed - known) * sizeof(uint64_t));
    uint64_t *passes = tally->passes;

    if (tally->by_thread) {
        if (memcmp(&tally->thread, &batch->thread, sizeof(tally->thread)) != 0)
            ht_tally_settle(tally, table);
        tally->thread = batch->thread;
        for (const ht_step *step = first; step != end; step++)
            if (!passes[*step]++)
                arrput(tally->touched, *step & ~(ht_step)HT_STEP_TAKEN);
    } else {
#pragma GCC unroll 4
        for (const ht_step *step = first; step != end; step++)
            passes[*step]++;
    }
    /* The slow engine counts its share as it goes, and the tuned one has the rest. */
    if (engine == HT_ENGINE_REFERENCE)
        for (const ht_step *step = first; step != end; step++)
            tally->totals.by_engine[engine] += ht_block_of(&table->blocks, *step)->instructions;
    count_events(&tally->totals, batch);
}

void ht_tally_release(struct ht_tally *tally)
{
    arrfree(tally->passes);
    arrfree(tally->touched);
    ht_totals_release(&tally->totals);
}
