/* The intel_pt event: its defaults, its limits, and what a decoder must be told of it. */
#pragma once

#include "common/record/arch.h"

bool ht_pt_configure(struct ht_plan *plan, struct ht_error *err);
bool ht_pt_check_filters(const struct ht_plan *plan, const struct ht_address_filter *filters,
                         struct ht_error *err);
void ht_pt_put_auxtrace_info(uint8_t **out, const struct ht_plan *plan,
                             const struct ht_time_conversion *conversion);
void ht_pt_list(const struct ht_pmu *pmu, FILE *out);
void ht_pt_describe(const struct ht_plan *plan, FILE *out);
