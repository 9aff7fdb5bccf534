/* The selected segments of all sources, in the order of their start times. */
#pragma once

#include "common/flow/run.h"

struct ht_itinerary;

/* Both arguments are borrowed for its life. One thread at a time may use it. */
struct ht_itinerary *ht_itinerary_new(const struct ht_capture *capture,
                                      const struct ht_run_options *options);
void ht_itinerary_free(struct ht_itinerary *itinerary);
/* The caller frees the segment through its architecture. NULL at the end. */
struct ht_segment *ht_itinerary_next(struct ht_itinerary *itinerary);
