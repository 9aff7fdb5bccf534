/* Vectors (arr*) and hash tables (hm*, sh*) come from stb_ds.
 *
 * A lookup writes to the table's header, so threads that share a table use hmgeti_ts. Keys are
 * compared as bytes, so a structure used as one has no padding. */
#pragma once

#include <string.h>

#include "common/base/memory.h"

#define STBDS_REALLOC(context, memory, size) ht_resize(memory, size, 1)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

static inline void ht_array_auto(void *at)
{
    char *array;

    memcpy(&array, at, sizeof(array)); /* whatever type of pointer it is */
    arrfree(array);
}
#define HT_AUTO_ARRAY HT_AUTO(ht_array)

/* qsort for a vector, which is NULL while it is empty. */
#define HT_SORT(array, compare) \
    ((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)

/* How many leading elements of a sorted array of `count` satisfy `condition`, in which `index`
 * names the element under test. */
#define HT_PARTITION_POINT(index, count, condition)         \
    ({                                                      \
        size_t low_ = 0;                                    \
        for (size_t high_ = (count); low_ < high_;) {       \
            const size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                                  \
                low_ = (index) + 1;                         \
            else                                            \
                high_ = (index);                            \
        }                                                   \
        low_;                                               \
    })
