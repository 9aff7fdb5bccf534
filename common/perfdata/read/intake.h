/* The first pass: each record is counted, or queued for its turn. */
#pragma once

#include "common/perfdata/read/reader.h"

/* An ht_record_fn for a struct ht_recording. */
bool ht_intake_record(void *context, const struct ht_record *record);
