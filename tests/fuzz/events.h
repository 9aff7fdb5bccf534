/* The target for event syntax, against the sysfs tree in the current folder. */
#pragma once

#include "common/base/bytes.h"

/* Returns how many events it parsed. */
size_t fuzz_events(struct ht_bytes bytes);
