#include "common/time/conversion.h"

#include "common/base/containers.h"
#include "common/time/pairs.h"
#include "tests/support/unit.h"

static unsigned short seed[3] = {1, 2, 3};

static uint64_t random_below(uint64_t limit)
{
    const uint64_t high = (uint64_t)nrand48(seed);

    return (high << 31 | (uint64_t)nrand48(seed)) % limit;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* The way that <linux/perf_event.h> documents, which needs no wide product. */
static uint64_t documented(const struct ht_time_conversion *conversion, uint64_t cycles)
{
    const uint64_t remainder = cycles & ((UINT64_C(1) << conversion->shift) - 1);

    return conversion->zero + (cycles >> conversion->shift) * conversion->mult +
           (remainder * conversion->mult >> conversion->shift);
}

TEST(conversion_round_trips_within_a_tick_or_a_nanosecond)
{
    for (int i = 0; i < 200000; i++) {
        const uint64_t hertz = 1000000 + random_below(i % 2 ? 100000000 : 6000000000);
        const uint16_t shift = hertz > 1000000000 ? 31 : 21;
        const struct ht_time_conversion conversion = {
            .zero = random_below(UINT64_C(1) << 50) - (UINT64_C(1) << 49),
            .mult = (uint32_t)((UINT64_C(1000000000) << shift) / hertz),
            .shift = shift,
        };
        /* From 12 days to 10 years of running. */
        const uint64_t counter = hertz * 1000000 + random_below(hertz * 300000000);
        const uint64_t time = ht_time_from_counter(&conversion, counter);
        const uint64_t nearby = time + random_below(5000);
        const uint64_t back =
            ht_time_from_counter(&conversion, ht_time_to_counter(&conversion, nearby));

        assert_int_equal(time, documented(&conversion, counter));
        assert_in_range(distance(ht_time_to_counter(&conversion, time), counter), 0,
                        hertz / 1000000000 + 1);
        assert_in_range(distance(back, nearby), 0, 1000000000 / hertz + 1);
    }
}

TEST(a_short_counter_wraps_from_its_last_known_value)
{
    const struct ht_time_conversion conversion = {
        .mult = 2, .is_short = true, .cycles = 0x1fff0, .mask = 0xffff};

    assert_int_equal(ht_time_from_counter(&conversion, 0xfff8), 2 * 0x1fff8);
    assert_int_equal(ht_time_from_counter(&conversion, 0x0004), 2 * 0x20004);
}

TEST(time_zero_converts_on_either_side_of_the_counters_start)
{
    const struct ht_time_conversion late = {.zero = 1000, .mult = 1};
    const struct ht_time_conversion early = {.zero = (uint64_t)-1000, .mult = 1};

    assert_int_equal(ht_time_to_counter(&late, 0), 0);
    assert_int_equal(ht_time_to_counter(&early, 0), 1000);
}

TEST(pairs_stay_within_their_stated_error)
{
    const uint64_t start = UINT64_C(1) << 55;
    HT_AUTO_ARRAY struct ht_time_pair *pairs = NULL;

    /* A 3 GHz counter, read each second up to 40 ns away from the clock. */
    for (uint64_t time = 5000000000; time <= 25000000000; time += 1000000000)
        ht_time_pairs_add(
            &pairs, (struct ht_time_pair){start + 3 * time, time - 40 + random_below(81), 40});
    ht_time_pairs_add(&pairs, pairs[3]);
    assert_int_equal(arrlenu(pairs), 21);
    assert_in_range(ht_time_pairs_error(pairs, 21), 40, 120);

    for (int i = 0; i < 20000; i++) {
        const uint64_t truth = 1000 + random_below(100000000000);
        const uint64_t time = ht_time_pairs_from_counter(pairs, 21, start + 3 * truth);

        assert_in_range(distance(time, truth), 0, ht_time_pairs_error_at(pairs, 21, time));
        assert_in_range(distance(ht_time_pairs_to_counter(pairs, 21, time), start + 3 * truth), 0,
                        3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversion_round_trips_within_a_tick_or_a_nanosecond),
        cmocka_unit_test(a_short_counter_wraps_from_its_last_known_value),
        cmocka_unit_test(time_zero_converts_on_either_side_of_the_counters_start),
        cmocka_unit_test(pairs_stay_within_their_stated_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
