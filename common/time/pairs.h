/* Conversion by readings of a counter and a clock taken together, for machines whose kernel
 * publishes no parameters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ht_time_pair {
    uint64_t counter;
    uint64_t nanoseconds;
    uint64_t error; /* how far apart the two readings may be, in nanoseconds */
};

/* Appends to a vector, unless the pair does not advance both the counter and the clock. */
void ht_time_pairs_add(struct ht_time_pair **pairs, struct ht_time_pair pair);

/* These take at least two pairs that advance. They follow the line between the neighbouring pairs,
 * and beyond either end, the slope from the first pair to the last. */
uint64_t ht_time_pairs_from_counter(const struct ht_time_pair *pairs, size_t count,
                                    uint64_t counter);
uint64_t ht_time_pairs_to_counter(const struct ht_time_pair *pairs, size_t count,
                                  uint64_t nanoseconds);

/* The measured error between the first pair and the last, in nanoseconds: the worst reading, plus
 * the most that any pair lies off the line through its neighbours. */
uint64_t ht_time_pairs_error(const struct ht_time_pair *pairs, size_t count);
/* The same at one time. It grows with the distance outside the pairs. */
uint64_t ht_time_pairs_error_at(const struct ht_time_pair *pairs, size_t count,
                                uint64_t nanoseconds);
