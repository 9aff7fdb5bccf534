/* What one line of the script is about: a recorded sample, or one made up from trace. */
#pragma once

#include "common/flow/flow.h"
#include "common/perfdata/read/recording.h"
#include "common/symbols/sample_stack.h"

/* The values are those that perf's plug-ins see. */
enum entry_flag {
    FLAG_BRANCH = 1 << 0,
    FLAG_CALL = 1 << 1,
    FLAG_RETURN = 1 << 2,
    FLAG_CONDITIONAL = 1 << 3,
    FLAG_SYSTEM = 1 << 4,
    FLAG_ASYNC = 1 << 5,
    FLAG_INTERRUPT = 1 << 6,
    FLAG_ABORT = 1 << 7,
    FLAG_BEGIN = 1 << 8,
    FLAG_END = 1 << 9,
    FLAG_IN_TRANSACTION = 1 << 10,
};

/* perf's type for events that exist only in trace. */
#define TYPE_SYNTHESISED 0x80000000U

/* An event, and how its entries are shown. */
struct kind {
    struct ht_recorded_event event;
    uint32_t fields; /* enum field */
    bool is_branch;  /* shown as "from => to" */
    bool has_stack;
};

struct entry {
    const struct kind *kind;
    struct ht_sample sample;
    struct ht_space space;
    uint32_t flags;
    uint32_t depth; /* of calls */
    /* Since the last entry of its kind that had any cycles. */
    uint64_t cycles;
    uint64_t instructions;
    /* Innermost first; none where the kind has no stack. */
    const struct ht_stack_frame *frames;
    size_t frame_count;
    ht_isa isa;
    const char *detail; /* what a synthesised event has to say, or NULL */
};

/* One element of sample.branches. */
struct branch_record {
    uint64_t from;
    uint64_t to;
    uint64_t flags;
};

/* Whether sample.address is one of code, which has a symbol. */
static inline bool address_is_code(const struct kind *kind)
{
    const struct perf_event_attr *attr = &kind->event.attr;

    return kind->is_branch ||
           (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                 attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                 attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}
