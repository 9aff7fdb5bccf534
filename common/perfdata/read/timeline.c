#include "common/perfdata/read/timeline.h"

#include <string.h>

#include "common/base/containers.h"

void ht_timeline_release(struct ht_timeline *timeline)
{
    arrfree(timeline->records);
}

/* Merges the sorted [0, middle) and [middle, end), touching only the part in which they overlap. */
static void merge(struct ht_timed_record *records, size_t middle, size_t end,
                  struct ht_timed_record **spare)
{
    if (records[middle - 1].time <= records[middle].time)
        return;
    size_t to = HT_PARTITION_POINT(i, middle, records[i].time <= records[middle].time);
    const size_t count = middle - to;

    arrsetlen(*spare, count);
    memcpy(*spare, records + to, count * sizeof(*records));
    for (size_t left = 0, right = middle; left < count;)
        records[to++] = right < end && records[right].time < (*spare)[left].time ? records[right++]
                                                                                 : (*spare)[left++];
}

/* Unlike qsort this is stable, and takes next to no time or memory where records are out of order
 * only within their round. */
static void sort(struct ht_timed_record *records, size_t count)
{
    HT_AUTO_ARRAY struct ht_timed_record *spare = NULL;

    for (size_t width = 1; width < count; width *= 2)
        for (size_t at = 0; at + width < count; at += 2 * width)
            merge(records + at, width, HT_MIN(2 * width, count - at), &spare);
}

void ht_timeline_settle(struct ht_timeline *timeline, uint64_t time)
{
    struct ht_timed_record *records = timeline->records;

    if (timeline->settled)
        arrdeln(records, 0, timeline->settled);
    sort(records, arrlenu(records));
    timeline->settled = HT_PARTITION_POINT(i, arrlenu(records), records[i].time <= time);
}
