/* A function's source and disassembly, with counts. */
#pragma once

#include "tools/decode/views/report/inputs.h"
#include "tools/decode/views/report/table.h"

/* Adds a "source" table, where there are lines, and a "disassembly" table to the vector `tables`,
 * for each function of the job's --function, or else for the event's hottest. */
bool annotate(struct inputs *inputs, uint64_t event, struct table **tables, struct ht_error *err);
