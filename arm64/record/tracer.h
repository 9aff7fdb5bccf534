/* One CPU's trace unit, from the registers that sysfs shows. */
#pragma once

#include "common/event/event.h"

/* The bits of attr.config, which older kernels fixed before they named them in format/. */
enum {
    HT_ETM_OPT_BRANCH_BROADCAST = 1 << 8,
    HT_ETM_OPT_CYCACC = 1 << 12,
    HT_ETM_OPT_CONTEXTID1 = 1 << 14,
    HT_ETM_OPT_CONTEXTID2 = 1 << 15,
    HT_ETM_OPT_TIMESTAMP = 1 << 28,
    HT_ETM_OPT_RETSTACK = 1 << 29,
};

enum ht_tracer_kind {
    HT_TRACER_NONE,
    HT_TRACER_ETM3, /* or PTM */
    HT_TRACER_ETM4,
    HT_TRACER_ETE,
};

struct ht_tracer {
    int cpu;
    enum ht_tracer_kind kind;
    uint32_t trcidr0;
    uint32_t trcidr1;
    uint32_t trcidr2;
    uint32_t trcidr8;
    uint32_t trcauthstatus;
    uint32_t trcdevarch;
    uint32_t etmccer;
    uint32_t etmidr;
    int64_t ts_source;   /* -1 where it is unknown */
    int64_t comparators; /* single addresses; -1 where that is unknown */
};

struct ht_tracer ht_tracer_read(const struct ht_pmu *cs_etm, int cpu);
const char *ht_tracer_kind_name(enum ht_tracer_kind kind);

/* The terms of cs_etm that not every tracer has. The last is NULL. */
extern const char *const ht_tracer_options[];
bool ht_tracer_supports(const struct ht_tracer *tracer, const struct ht_pmu *cs_etm,
                        const char *option);

/* Appends its block of AUXTRACE_INFO, in version 1 of that format, to a byte vector. */
void ht_tracer_put_metadata(uint8_t **out, const struct ht_tracer *tracer,
                            const struct ht_event *trace);
