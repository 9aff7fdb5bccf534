/* The checks of x86-record --doctor: Intel PT and PEBS. */
#pragma once

#include "common/doctor/doctor.h"

ht_examine_fn ht_intel_examine;
