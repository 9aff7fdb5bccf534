#include "common/perfdata/read/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/containers.h"

enum {
    MOST_ON_HEAP = 1 << 20,
    /* Sorting works on so many records at a time before it merges the results. */
    SORT_BLOCK = 1 << 20,
};

static size_t bytes_for(size_t records)
{
    return records * sizeof(struct ht_timed_record);
}

void ht_timeline_release(struct ht_timeline *timeline)
{
    if (!timeline->mapped) {
        free(timeline->records);
        return;
    }
    munmap(timeline->records, bytes_for(timeline->room));
    close(timeline->fd);
}

void ht_timeline_shed(const struct ht_timeline *timeline)
{
    if (timeline->mapped)
        madvise(timeline->records, bytes_for(timeline->room), MADV_DONTNEED);
}

static bool grow_in_file(struct ht_timeline *timeline, struct ht_error *err)
{
    const size_t room = timeline->room + HT_MAX(timeline->room / 4, (size_t)MOST_ON_HEAP);
    HT_AUTO_FD const int fd =
        timeline->mapped ? fcntl(timeline->fd, F_DUPFD_CLOEXEC, 0) : ht_file_temporary(err);

    if (fd < 0)
        return timeline->mapped && ht_fail(err, "cannot use a temporary file: %m");
    /* Without its blocks, a full disk would show as SIGBUS. */
    errno = posix_fallocate(fd, 0, (off_t)bytes_for(room));
    void *records =
        errno ? MAP_FAILED : mmap(NULL, bytes_for(room), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (records == MAP_FAILED)
        return ht_fail(err, "cannot index the records in a temporary file: %m; set TMPDIR to a "
                            "folder with more room");
    if (!timeline->mapped)
        memcpy(records, timeline->records, bytes_for(timeline->count));
    ht_timeline_release(timeline);
    timeline->records = records;
    timeline->room = room;
    timeline->mapped = true;
    timeline->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return true;
}

bool ht_timeline_add(struct ht_timeline *timeline, struct ht_timed_record record,
                     struct ht_error *err)
{
    if (timeline->count == timeline->room && timeline->room < MOST_ON_HEAP) {
        timeline->room = HT_MAX(2 * timeline->room, 256);
        timeline->records = ht_resize(timeline->records, timeline->room, sizeof(record));
    }
    if (timeline->count == timeline->room && !grow_in_file(timeline, err))
        return false;
    timeline->records[timeline->count++] = record;
    return true;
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
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): by the test above, count > 0 */
    memcpy(*spare, records + to, count * sizeof(*records));
    for (size_t left = 0, right = middle; left < count;)
        records[to++] = right < end && records[right].time < (*spare)[left].time ? records[right++]
                                                                                 : (*spare)[left++];
}

/* Sorts [from, to), which is made of sorted runs of `width`. Unlike qsort this is stable, and takes
 * next to no time or memory where records are out of order only within their round. */
static void sort(const struct ht_timeline *timeline, size_t from, size_t to, size_t width)
{
    HT_AUTO_ARRAY struct ht_timed_record *spare = NULL;

    for (; width < to - from; width *= 2) {
        for (size_t at = from; at + width < to; at += 2 * width) {
            merge(timeline->records + at, width, HT_MIN(2 * width, to - at), &spare);
            if (width >= SORT_BLOCK / 2)
                ht_timeline_shed(timeline);
        }
    }
}

void ht_timeline_settle(struct ht_timeline *timeline, uint64_t time)
{
    struct ht_timed_record *records = timeline->records;
    const size_t count = timeline->count -= timeline->settled;

    if (timeline->settled)
        memmove(records, records + timeline->settled, bytes_for(count));
    for (size_t at = 0; at < count; at += SORT_BLOCK)
        sort(timeline, at, HT_MIN(at + SORT_BLOCK, count), 1);
    sort(timeline, 0, count, SORT_BLOCK);
    timeline->settled = HT_PARTITION_POINT(i, count, records[i].time <= time);
}
