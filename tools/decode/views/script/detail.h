/* The words for the trace's own events, as perf's scripts expect them. */
#pragma once

#include "common/capture/arch.h"

/* Of a message, sync or power event; for the caller to free. */
char *detail_describe(const struct ht_trace *trace, const struct ht_flow_event *event);
/* The line for a gap. */
void detail_print_gap(const struct ht_flow *flow, enum ht_gap cause, uint64_t ip);
