/* Cuts one source into segments. ETMv4 and ETE are cut at sync points about every 64 KiB; the other
 * protocols keep state across theirs, and give one segment for each chunk. */
#pragma once

#include "arm64/decode/segment.h"

struct ht_cutter;

/* Chunks that lie outside `wanted` are passed over. */
struct ht_cutter *ht_cutter_new(struct ht_arm_trace *trace, size_t source,
                                struct ht_time_range wanted);
/* For the caller to free; NULL at the end. */
struct ht_arm_segment *ht_cutter_next(struct ht_cutter *cutter);
void ht_cutter_free(struct ht_cutter *cutter);
