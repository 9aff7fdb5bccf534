#include "common/perfdata/read/overlap.h"

#include "common/base/memory.h"

enum {
    /* Fewer equal bytes than this may be chance, and hold no sync point anyway. */
    LEAST_EVIDENCE = 16,
    /* Bounds the work on trace that repeats itself. */
    MOST_CANDIDATES = 64,
};

/* The overlap if `next` starts `distance` bytes into `previous`, or 0. */
static size_t overlap_at(struct ht_bytes previous, struct ht_bytes next, uint64_t distance,
                         size_t *padding)
{
    const struct ht_bytes tail = ht_bytes_slice(previous, distance, next.size);
    size_t same = tail.size - HT_MIN(tail.size, (size_t)HT_AUX_PADDING_MAX);

    if (tail.size < LEAST_EVIDENCE || memcmp(tail.data, next.data, same) != 0)
        return 0;
    while (same < tail.size && tail.data[same] == next.data[same])
        same++;
    for (size_t i = same; i < tail.size; i++)
        if (tail.data[i])
            return 0;
    *padding = tail.size - same;
    return same;
}

size_t ht_aux_overlap(struct ht_aux_span previous, struct ht_aux_span next, size_t *padding)
{
    const uint64_t distance = next.offset - previous.offset;
    size_t same = overlap_at(previous.data, next.data, distance, padding);

    /* Some drivers count offsets modulo the ring's size, which is an unrecorded power of two. */
    for (uint64_t ring = 4096; !same && ring <= UINT64_C(1) << 32; ring *= 2)
        if (ring >= HT_MAX(previous.data.size, next.data.size) &&
            HT_MAX(previous.offset, next.offset) < 2 * ring)
            same = overlap_at(previous.data, next.data, distance & (ring - 1), padding);
    return same;
}

size_t ht_aux_overlap_unplaced(struct ht_bytes previous, struct ht_bytes next, size_t *padding)
{
    /* A window that the ring could not fill starts with zeros, which prove nothing. */
    size_t zeros = 0;
    while (zeros < next.size && !next.data[zeros])
        zeros++;
    const struct ht_bytes rest = ht_bytes_slice(next, zeros, UINT64_MAX);
    size_t from = 0;

    for (int i = 0; i < MOST_CANDIDATES && rest.size >= LEAST_EVIDENCE && from < previous.size;
         i++) {
        const uint8_t *found =
            memmem(previous.data + from, previous.size - from, rest.data, LEAST_EVIDENCE);
        if (!found)
            break;
        from = (size_t)(found - previous.data);
        const size_t same = overlap_at(previous, rest, from++, padding);
        if (same)
            return zeros + same;
    }
    return 0;
}
