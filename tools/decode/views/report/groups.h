/* Tables that add counts up by something other than the call tree. */
#pragma once

#include "tools/decode/views/report/inputs.h"
#include "tools/decode/views/report/table.h"

enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_FILE,
    BY_BINARY,
    BY_THREAD,
    BY_DATA,
    BY_LEVEL,
};
enum {
    GROUPINGS = BY_LEVEL + 1
};
extern const char *const GROUPING_NAMES[GROUPINGS];

/* Instructions or periods, by line, file, binary or thread. The job's --function applies. */
struct table group_table(struct inputs *inputs, uint64_t event, enum grouping grouping);
/* Sampled loads and stores, by their level and by anything but thread. */
struct table access_table(struct inputs *inputs, uint64_t event, enum grouping grouping);
