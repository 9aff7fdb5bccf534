/* Tells the history what the kernel's records say, in time order. */
#pragma once

#include "common/perfdata/read/reader.h"

/* Whether an identified record is long enough for what the history needs from it. It also notes the
 * kinds that take a pass of their own. */
bool ht_sideband_check(struct ht_recording *recording, const struct ht_record *record);

/* Applies the present batch of sideband and samples, and JIT code up to `time`. */
void ht_sideband_apply(struct ht_recording *recording, uint64_t time);
