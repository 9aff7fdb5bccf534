/* Recording with Intel PT and PEBS. */
#pragma once

#include "common/record/arch.h"

extern const struct ht_record_arch ht_x86_64_record;
