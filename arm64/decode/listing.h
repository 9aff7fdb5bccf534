/* The `packets` view of CoreSight trace. */
#pragma once

#include "common/capture/arch.h"

bool ht_arm_print_packets(struct ht_trace *trace, FILE *out, uint64_t *count, struct ht_error *err);
