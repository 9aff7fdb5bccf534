/* Records, to be put in time order. Those of equal time keep the order of the file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ht_timed_record {
    uint64_t time;
    const uint8_t *start;
};

/* Starts zeroed. */
struct ht_timeline {
    struct ht_timed_record *records; /* a vector */
    size_t settled;                  /* how many of them form the present batch */
};

void ht_timeline_release(struct ht_timeline *timeline);
/* Drops the last batch, and sorts the rest. Those up to `time` are the next batch. */
void ht_timeline_settle(struct ht_timeline *timeline, uint64_t time);
