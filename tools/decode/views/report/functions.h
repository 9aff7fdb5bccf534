/* The table of functions: calls, self and total counts, and durations. */
#pragma once

#include "common/flow/profile/profile.h"
#include "tools/decode/views/report/table.h"

/* Sorted by self. With `only`, just the functions of that name. */
struct table function_table(struct ht_profile *profile, uint64_t event, const char *only);

/* An event's instructions, or the sum of its periods. */
uint64_t event_weight(struct ht_profile *profile, uint64_t event);
/* Its name and its totals, for the caller to free. */
char *event_title(struct ht_profile *profile, uint64_t event);
/* The last part of a binary's path; NULL for binary 0. */
const char *binary_label(const struct ht_profile *profile, uint64_t binary);
