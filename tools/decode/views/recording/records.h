/* The records of a perf.data as text. */
#pragma once

#include "common/capture/capture.h"

/* One record in perf's words, from "PERF_RECORD_" on, without a newline. */
void record_describe(FILE *out, const struct ht_recording *recording,
                     const struct ht_record *record);

/* `packets --records`: all of them in the order of the file, one a line. */
bool records_print(struct ht_capture *capture, FILE *out, struct ht_error *err);
