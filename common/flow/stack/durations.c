#include "common/flow/stack/durations.h"

#include "common/base/containers.h"

uint32_t ht_durations_open(struct ht_durations *durations, uint64_t key)
{
    const uint32_t number = (uint32_t)arrlenu(durations->buckets);
    const struct ht_duration_bucket empty = {.function = (uint32_t)(key >> 32),
                                             .unit = (uint16_t)(key >> 16),
                                             .bucket = (uint16_t)key,
                                             .least = UINT64_MAX};

    arrput(durations->buckets, empty);
    ht_numbering_add(&durations->numbers, key, number);
    return number;
}

void ht_durations_release(struct ht_durations *durations)
{
    arrfree(durations->buckets);
    ht_numbering_release(&durations->numbers);
}
