#include "x86_64/decode/stretch.h"

#include "common/base/containers.h"
#include "x86_64/decode/packet.h"

enum {
    SEARCH_WINDOW = 4096
};

bool ht_pt_stretch_next(struct ht_pt_stretch *stretch)
{
    const struct ht_aux_chunk *chunks = stretch->ring->chunks;

    if (stretch->end_chunk == arrlenu(chunks))
        return false;
    stretch->first_chunk = stretch->end_chunk;
    stretch->size = 0;
    arrfree(stretch->starts);
    do {
        arrput(stretch->starts, stretch->size);
        stretch->size += chunks[stretch->end_chunk++].data.size;
    } while (stretch->end_chunk < arrlenu(chunks) && chunks[stretch->end_chunk].continues);
    return true;
}

void ht_pt_stretch_auto(struct ht_pt_stretch *stretch)
{
    arrfree(stretch->starts);
}

static size_t index_of(const struct ht_pt_stretch *stretch, uint64_t offset)
{
    return HT_PARTITION_POINT(i, arrlenu(stretch->starts), stretch->starts[i] <= offset) - 1;
}

const struct ht_aux_chunk *ht_pt_stretch_chunk(const struct ht_pt_stretch *stretch, uint64_t offset)
{
    return &stretch->ring->chunks[stretch->first_chunk + index_of(stretch, offset)];
}

struct ht_bytes ht_pt_stretch_bytes(const struct ht_pt_stretch *stretch, uint64_t offset,
                                    uint64_t size, void **copy)
{
    static const uint8_t nothing;
    const size_t index = index_of(stretch, offset);
    const struct ht_aux_chunk *chunk = &stretch->ring->chunks[stretch->first_chunk + index];
    const size_t wanted = HT_MIN(size, stretch->size - offset);
    struct ht_bytes whole = ht_bytes_slice(chunk->data, offset - stretch->starts[index], wanted);
    uint8_t *joined = NULL;

    if (!wanted)
        return (struct ht_bytes){&nothing, 0};
    while (whole.size < wanted) {
        const struct ht_bytes part = ht_bytes_slice((++chunk)->data, 0, wanted - whole.size);
        if (part.size && !joined && part.data != whole.data + whole.size) {
            *copy = joined = ht_resize(NULL, wanted, 1);
            whole.data = memcpy(joined, whole.data, whole.size);
        }
        if (part.size && joined)
            memcpy(joined + whole.size, part.data, part.size);
        whole.size += part.size;
    }
    return whole;
}

uint64_t ht_pt_stretch_find_psb(const struct ht_pt_stretch *stretch, uint64_t from, uint64_t to)
{
    for (; from < to; from += SEARCH_WINDOW) {
        HT_AUTO_FREE void *copy = NULL;
        const struct ht_bytes window =
            ht_pt_stretch_bytes(stretch, from, SEARCH_WINDOW + 2 * HT_PT_PSB_SIZE, &copy);
        const size_t found =
            (size_t)(ht_pt_find_psb(window.data, window.data + window.size) - window.data);
        if (found < HT_MIN(window.size, SEARCH_WINDOW))
            return HT_MIN(from + found, to);
    }
    return to;
}
