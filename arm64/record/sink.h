/* The places where CoreSight trace can end up. */
#pragma once

#include "common/event/pmu.h"

enum ht_sink_kind {
    HT_SINK_ETF,
    HT_SINK_ETB,
    HT_SINK_ETR,
    HT_SINK_TRBE,
    HT_SINK_TPIU,
    HT_SINK_OTHER,
};

struct ht_sink {
    char *name;
    enum ht_sink_kind kind;
    uint32_t hash; /* that selects it in config2; 0 where it cannot be selected */
    uint64_t size; /* of its own RAM; 0 where it has none, or that is unknown */
};

/* A vector, for ht_sinks_free. */
struct ht_sink *ht_sinks_read(const struct ht_pmu *cs_etm);
void ht_sinks_free(struct ht_sink *sinks);
HT_DEFINE_AUTO(struct ht_sink, ht_sinks_free)

/* Whether it has only its own few KiB of RAM. */
bool ht_sink_is_small(const struct ht_sink *sink);
/* One that can be recorded from. A refusal lists the sinks. */
const struct ht_sink *ht_sink_named(const struct ht_sink *sinks, const char *name,
                                    struct ht_error *err);
/* With a hash of 0, the kind that the kernel prefers. NULL where there is none. */
const struct ht_sink *ht_sink_hashed(const struct ht_sink *sinks, uint32_t hash);
/* Such as "ETF, 4 KiB   keeps only the end of each time slice", for the caller to free. */
char *ht_sink_describe(const struct ht_sink *sinks, const struct ht_sink *sink);
