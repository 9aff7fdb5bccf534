/* The checks of cs-record --doctor. They read sysfs, the device tree and the kernel's config, and
 * never /dev/mem: touching a block that has no power locks the bus. */
#pragma once

#include "common/doctor/doctor.h"

ht_examine_fn ht_coresight_examine;
