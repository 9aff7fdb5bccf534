/* One board under examination. */
#pragma once

#include "arm64/record/board/board.h"
#include "arm64/record/board/device_tree.h"
#include "arm64/record/board/topology.h"
#include "common/base/containers.h"
#include "common/doctor/diagnosis.h"

struct ht_patient {
    struct ht_evidence *evidence;
    struct ht_diagnosis *diagnosis;
    struct ht_board board;
    struct ht_topology topology;
    struct ht_trace_node *nodes; /* a vector */
    int *cpus;                   /* a vector of those online */
    /* What a missing part weighs: a fault unless some CPU can be traced without it. */
    enum ht_severity of_missing_part;
};

/* Adds an item to a list for people, which starts as NULL and is the caller's to free. */
static inline void ht_list_add(char **list, const char *item)
{
    HT_AUTO_FREE char *before = *list;
    *list = before ? ht_format("%s, %s", before, item) : ht_copy_string(item);
}
