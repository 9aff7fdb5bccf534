/* From a data address to the file whose variables hold it. */
#pragma once

#include "common/process/history.h"

/* The image whose segments hold `address` in a process, .bss included, and the link-time address
 * for ht_image_data_symbol; or NULL. It needs only the mappings of code. */
struct ht_image *ht_history_variable(const struct ht_history *history, int32_t pid, uint64_t time,
                                     uint64_t address, uint64_t *link_address);
