#include "common/time/conversion.h"

/* The sums wrap on purpose: time_zero is often negative. */
uint64_t ht_time_from_counter(const struct ht_time_conversion *conversion, uint64_t counter)
{
    if (conversion->is_short)
        counter = conversion->cycles + ((counter - conversion->cycles) & conversion->mask);
    const unsigned __int128 product = (unsigned __int128)counter * conversion->mult;
    return conversion->zero + (uint64_t)(product >> conversion->shift);
}

uint64_t ht_time_to_counter(const struct ht_time_conversion *conversion, uint64_t nanoseconds)
{
    const uint64_t elapsed = nanoseconds - conversion->zero;

    if (elapsed > INT64_MAX && nanoseconds < conversion->zero && conversion->zero <= INT64_MAX)
        return 0; /* before the counter started */
    return (uint64_t)(((unsigned __int128)elapsed << conversion->shift) / conversion->mult);
}
