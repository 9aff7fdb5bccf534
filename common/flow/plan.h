/* The selected segments of all sources, in the order of their start times. */
#pragma once

#include "common/flow/run.h"

struct ht_plan;

/* Both arguments are borrowed for its life. One thread at a time may use it. */
struct ht_plan *ht_plan_new(const struct ht_capture *capture, const struct ht_run_options *options);
void ht_plan_free(struct ht_plan *plan);
/* The caller frees the segment through its architecture. NULL at the end. */
struct ht_segment *ht_plan_next(struct ht_plan *plan);
