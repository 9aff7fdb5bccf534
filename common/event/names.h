/* The events that perf_event_open(2) numbers itself, under the names that perf gives them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ht_named_event {
    const char *name;
    uint32_t type;
    uint64_t config;
};

/* Hardware and software events. The last has no name. */
extern const struct ht_named_event ht_named_events[];

/* Also knows cache events such as L1-dcache-load-misses, and raw ones such as r01c2. */
bool ht_named_event_find(const char *name, struct ht_named_event *found);
