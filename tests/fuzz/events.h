/* The target for event syntax, against the sysfs tree in the current folder. */
#pragma once

#include "common/base/bytes.h"

void fuzz_events(struct ht_bytes bytes);
