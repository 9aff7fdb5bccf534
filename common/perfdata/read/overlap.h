/* Two snapshots of one ring may share bytes. */
#pragma once

#include "common/base/bytes.h"

/* Trace is padded with zeros to a multiple of 8 bytes, and no field says by how many. */
enum {
    HT_AUX_PADDING_MAX = 7
};

struct ht_aux_span {
    struct ht_bytes data;
    uint64_t offset; /* as its record states it */
};

/* How many bytes at the start of `next` were in `previous` already. `padding` receives how many at
 * the end of `previous` thereby turn out to be no trace. */
size_t ht_aux_overlap(struct ht_aux_span previous, struct ht_aux_span next, size_t *padding);

/* The same for windows whose place in the ring is unknown, such as those inside samples. */
size_t ht_aux_overlap_unplaced(struct ht_bytes previous, struct ht_bytes next, size_t *padding);
