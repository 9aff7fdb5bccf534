/* The former names of trace_unit.h. */
#pragma once

#include "arm64/record/trace_unit.h"

#define ht_tracer ht_trace_unit
#define ht_tracer_read ht_trace_unit_read
#define ht_tracer_supports ht_trace_unit_supports
#define HT_TRACER_NONE HT_TRACE_UNIT_NONE
#define HT_TRACER_ETE HT_TRACE_UNIT_ETE
#define HT_TRACER_ETM3 HT_TRACE_UNIT_ETM3
