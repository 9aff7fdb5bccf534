/* The --itrace option: which entries are made up from trace. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum period_unit {
    PERIOD_INSTRUCTIONS,
    PERIOD_NANOSECONDS,
    PERIOD_TICKS,
};

struct itrace {
    bool instructions;
    uint64_t period;
    enum period_unit unit;
    bool branches;
    uint32_t branch_filter; /* entry flags, of which a branch must have one; 0 for all */
    bool transactions;
    bool messages;
    bool power;
    bool errors;
    /* The sizes of the stacks that made-up entries and recorded samples get; 0 for none. */
    uint32_t call_stack;
    uint32_t branch_stack;
    uint32_t call_stack_of_samples;
    uint32_t branch_stack_of_samples;
    uint64_t skip; /* entries at the start */
};

/* `itrace` starts zeroed. */
bool itrace_parse(struct itrace *itrace, const char *text, struct ht_error *err);
