/* Says what was lost, why, and what to change. */
#pragma once

#include "common/flow/run.h"

/* One paragraph for each kind of loss: a vector, which the caller frees with losses_free. */
char **losses_describe(const struct ht_capture *capture, const struct ht_totals *totals);
void losses_free(char **paragraphs);
HT_DEFINE_AUTO(char *, losses_free)

/* The share of the trace's bytes that no gap skipped. */
double losses_decoded_share(const struct ht_capture *capture, const struct ht_totals *totals);
