/* A progress bar on standard error, for work that takes more than a moment. */
#pragma once

#include <stdint.h>

void progress_start(void);
void progress_show(uint64_t done_bytes, uint64_t all_bytes);
void progress_clear(void);
