/* Where a sampled load or store was served, in the words that perf's scripts expect. */
#pragma once

#include <stdint.h>

/* For the caller to free. */
char *data_source_describe(uint64_t value);
