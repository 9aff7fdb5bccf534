/* Instructions by function, from the counts of blocks. */
#pragma once

#include "common/flow/totals.h"
#include "common/perfdata/read/recording.h"

struct ht_function_count {
    struct ht_image *image;         /* NULL where nothing was mapped */
    const struct ht_symbol *symbol; /* NULL for all of an image's code that has none */
    uint64_t count;
};

/* Starts zeroed; hmfree releases the table. */
struct ht_function_counts {
    struct {
        const void *key; /* the symbol, or else the image */
        struct ht_function_count value;
    } * table;
    size_t last; /* the entry that was added to last */
};

void ht_function_counts_add(struct ht_function_counts *counts, struct ht_image *image,
                            uint64_t offset, uint64_t count);
/* A block that runs on into the next function is shared out exactly. */
void ht_function_counts_add_blocks(struct ht_function_counts *counts,
                                   const struct ht_decode_arch *arch,
                                   const struct ht_totals *totals);
/* Counts the sample once, whatever its period. */
void ht_function_counts_add_sample(struct ht_function_counts *counts,
                                   const struct ht_history *history,
                                   const struct ht_sample *sample);
/* A vector for the caller to free, with the highest count first. */
struct ht_function_count *ht_function_counts_sorted(const struct ht_function_counts *counts);
