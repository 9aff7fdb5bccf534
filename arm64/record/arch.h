/* Recording with CoreSight. */
#pragma once

#include "common/record/arch.h"

extern const struct ht_record_arch ht_arm64_record;
