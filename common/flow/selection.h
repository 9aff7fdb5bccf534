/* What --time, --tid and --cpu keep. */
#pragma once

#include "common/base/containers.h"
#include "common/flow/segment.h"

/* Flow and samples outside it are neither counted nor shown. */
struct ht_selection {
    bool by_time;
    bool in_shares; /* `time` is yet to be placed in the recording's span */
    struct ht_time_range time;
    int32_t *tids; /* vectors; empty for all */
    int32_t *cpus;
};

/* START,STOP in seconds, or a share of the recording in one of perf's forms: 10%-20%, 10%/2. */
bool ht_selection_parse_time(struct ht_selection *selection, const char *text);
/* Turns shares into times. */
void ht_selection_place(struct ht_selection *selection, struct ht_time_range span);

static inline bool ht_selects_id(const int32_t *ids, int32_t id)
{
    for (size_t i = 0; i < arrlenu(ids); i++)
        if (ids[i] == id)
            return true;
    return !arrlenu(ids);
}

static inline bool ht_selects_time(const struct ht_selection *selection, uint64_t first,
                                   uint64_t last)
{
    return !selection->by_time || (last >= selection->time.first && first <= selection->time.last);
}

static inline bool ht_selects(const struct ht_selection *selection, int32_t tid, int32_t cpu,
                              uint64_t time)
{
    return ht_selects_id(selection->tids, tid) && ht_selects_id(selection->cpus, cpu) &&
           ht_selects_time(selection, time, time);
}

static inline bool ht_selection_is_partial(const struct ht_selection *selection)
{
    return selection->by_time || arrlenu(selection->tids) || arrlenu(selection->cpus);
}
