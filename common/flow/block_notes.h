/* What a view has worked out about each block, such as its function, so that it does so once. */
#pragma once

#include "common/flow/block.h"

struct ht_block_sheet {
    uint32_t serial;
    size_t capacity;
    uint8_t *notes;
};

/* Starts zeroed but for `size`. */
struct ht_block_notes {
    size_t size;                   /* of one note */
    struct ht_block_sheet *sheets; /* a vector, by worker */
};

/* The sheet for a table, to be used until the next call. */
struct ht_block_sheet *ht_block_notes_sheet(struct ht_block_notes *notes,
                                            const struct ht_blocks *blocks);
void ht_block_notes_release(struct ht_block_notes *notes);
void ht_block_sheet_grow(struct ht_block_sheet *sheet, size_t size, ht_step step);

/* The note of a step's block: zeroed at first, and valid until the next call. Notes are dropped
 * without notice, so they own nothing. */
static inline void *ht_block_note(struct ht_block_sheet *sheet, size_t size, ht_step step)
{
    if (HT_UNLIKELY(step / 2 >= sheet->capacity))
        ht_block_sheet_grow(sheet, size, step);
    return sheet->notes + step / 2 * size;
}
