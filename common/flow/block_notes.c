#include "common/flow/block_notes.h"

#include "common/base/containers.h"

struct ht_block_sheet *ht_block_notes_sheet(struct ht_block_notes *notes,
                                            const struct ht_blocks *blocks)
{
    while (arrlenu(notes->sheets) <= blocks->worker)
        arrput(notes->sheets, (struct ht_block_sheet){0});

    struct ht_block_sheet *sheet = &notes->sheets[blocks->worker];
    if (sheet->serial != blocks->serial) {
        free(sheet->notes);
        *sheet = (struct ht_block_sheet){.serial = blocks->serial};
    }
    return sheet;
}

void ht_block_sheet_grow(struct ht_block_sheet *sheet, size_t size, ht_step step)
{
    const size_t capacity = HT_MAX((size_t)step, HT_BLOCK_PAGE);

    sheet->notes = ht_resize(sheet->notes, capacity, size);
    memset(sheet->notes + sheet->capacity * size, 0, (capacity - sheet->capacity) * size);
    sheet->capacity = capacity;
}

void ht_block_notes_release(struct ht_block_notes *notes)
{
    for (size_t i = 0; i < arrlenu(notes->sheets); i++)
        free(notes->sheets[i].notes);
    arrfree(notes->sheets);
}
