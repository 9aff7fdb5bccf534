/* What stands between an event's slashes, and the values that options share with it. */
#pragma once

#include "common/event/event.h"

enum {
    HT_AUX_SAMPLE_MAX = 60 * 1024 /* what a record of 64 KiB has room for */
};

/* Applies "TERM,TERM=VALUE,@SINK". A term replaces what an alias gave it, wherever it stands. On
 * failure, `fault` is the offset in `terms` of what is wrong. */
bool ht_event_apply_terms(struct ht_event *event, const char *terms, size_t *fault,
                          struct ht_error *err);

/* fp[,FRAMES], dwarf[,BYTES[,FRAMES]], lbr or no. */
bool ht_call_graph_parse(const char *text, struct ht_call_graph *graph, struct ht_error *err);
/* "any_call,u" as PERF_SAMPLE_BRANCH_* bits. */
bool ht_branch_filter_parse(const char *text, uint64_t *bits, struct ht_error *err);
/* A number of bytes, with an optional B, K, M or G. A bare number is in units of `bare`. */
bool ht_size_parse(const char *text, uint64_t bare, uint64_t *bytes);
