/* Between a hardware counter (the TSC, or Arm's virtual counter) and a recording's nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The fields of the perf control page, and of a TIME_CONV record. */
struct ht_time_conversion {
    uint64_t zero;
    uint32_t mult;
    uint16_t shift;
    bool is_short; /* the counter is narrower than 64 bits, and the next two apply */
    uint64_t cycles;
    uint64_t mask;
};

/* The two conversions take only parameters that pass this. */
static inline bool ht_time_conversion_valid(const struct ht_time_conversion *conversion)
{
    return conversion->mult && conversion->shift < 64;
}

/* Both round down, as the kernel and perf do. */
uint64_t ht_time_from_counter(const struct ht_time_conversion *conversion, uint64_t counter);
uint64_t ht_time_to_counter(const struct ht_time_conversion *conversion, uint64_t nanoseconds);
