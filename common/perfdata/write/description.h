/* What a recording says of its events and its machine, and the feature sections that hold it. */
#pragma once

#include <stdbool.h>

#include "common/perfdata/format.h"

/* perf 6.1 refuses larger attributes, and no later field matters to a decoder. */
#define HT_WRITTEN_ATTR_SIZE PERF_ATTR_SIZE_VER7

/* One opened instance of an event. */
struct ht_event_id {
    uint64_t id;
    uint32_t ring;
    int32_t cpu; /* -1 for any */
    int32_t tid; /* -1 for any */
};

struct ht_written_event {
    struct perf_event_attr attr;
    const char *name;
    struct ht_event_id *ids; /* a vector */
    uint32_t group_size;     /* on a leader, with itself; else 0 */
};

struct ht_pmu_mapping {
    const char *name;
    uint32_t type;
};

/* A text that is NULL is left out. */
struct ht_description {
    struct ht_written_event *events; /* a vector */
    struct ht_pmu_mapping *pmus;     /* a vector */
    const char *arch;                /* as uname gives it */
    const char *cpuid;
    const char *hostname;
    const char *release;
    char *const *command_line; /* ends with NULL */
    uint32_t cpus_present;
    uint32_t cpus_online;
    int compression_level; /* of the records; 0 for none */
    /* AUX records of framed trace, which names its own sources, are written with CPU -1. Their
     * sample IDs end in CPU and IDENTIFIER. */
    bool frames_lack_cpu;
};

enum {
    /* Bytes that go into one COMPRESSED record: few enough to fit it even if they grow. */
    HT_COMPRESSION_PIECE = 60000,
};

/* These append to a byte vector. */
void ht_put_attr(uint8_t **out, const struct perf_event_attr *attr);
/* False, with nothing added, where the description does not call for that feature. */
bool ht_put_feature(uint8_t **out, const struct ht_description *description,
                    enum ht_feature feature);
