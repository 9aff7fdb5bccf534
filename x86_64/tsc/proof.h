/* x86-record --tsc: the conversion that a recording made here would use, put to the test. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/base/error.h"

/* Prints the parameters, their source and the outcome. Fails where kernel events do not convert
 * into the readings of the counter around them. `read_counter` is NULL on a host without a TSC. */
bool ht_tsc_prove(uint64_t (*read_counter)(void), FILE *out, struct ht_error *err);
