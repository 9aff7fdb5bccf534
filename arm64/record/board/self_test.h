/* cs-record --self-test: traces a loop of its own on each CPU through each sink. */
#pragma once

#include <stdio.h>

#include "common/base/error.h"

/* Fails only where there is nothing to try. It moves the calling thread from CPU to CPU. */
bool ht_coresight_self_test(FILE *out, bool *passed, struct ht_error *err);
