/* The fields of a SAMPLE record, in the order that <linux/perf_event.h> gives them. */
#pragma once

#include "common/perfdata/read/recording.h"

/* `record` has its event. False where it is shorter than its event says. */
bool ht_sample_parse(const struct ht_record *record, struct ht_sample *sample);
