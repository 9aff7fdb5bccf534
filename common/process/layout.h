/* A layout is a set of regions that do not overlap. It is a persistent treap: a change copies one
 * path and shares the rest, so every past state of every address space stays cheap to keep. */
#pragma once

#include "common/process/history.h"

/* NULL is the empty layout. */
struct ht_layout;
/* Owns layouts and their regions. */
struct ht_layout_pool;

struct ht_layout_pool *ht_layout_pool_new(void);
void ht_layout_pool_free(struct ht_layout_pool *pool);
/* Keeps every layout made so far as it is. Until then, placing may reuse the one it is given. */
void ht_layout_pool_freeze(struct ht_layout_pool *pool);

/* `layout` with a copy of `region`, which is not empty, on top. What that partly covers is replaced
 * by new, shorter regions. */
struct ht_layout *ht_layout_place(struct ht_layout_pool *pool, struct ht_layout *layout,
                                  const struct ht_region *region);

/* The first region that ends after `address`, or NULL. */
const struct ht_region *ht_layout_next(const struct ht_layout *layout, uint64_t address);
/* The last region that ends at or before it, or NULL. */
const struct ht_region *ht_layout_previous(const struct ht_layout *layout, uint64_t address);

static inline const struct ht_region *ht_layout_find(const struct ht_layout *layout,
                                                     uint64_t address)
{
    const struct ht_region *region = ht_layout_next(layout, address);

    return region && region->start <= address ? region : NULL;
}
