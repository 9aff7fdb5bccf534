#include "common/base/cursor.h"

#include "tests/support/unit.h"

static const uint8_t sample[] = {1, 2, 3, 4, 'h', 'i', 0, 'n', 'o'};

static struct ht_cursor sample_cursor(void)
{
    return ht_cursor_over((struct ht_bytes){sample, sizeof(sample)}, "sample", 100);
}

TEST(an_overrun_names_the_file_and_position)
{
    struct ht_cursor cursor = sample_cursor();
    struct ht_error err;

    assert_int_equal(ht_read32(&cursor), 0x04030201);
    assert_string_equal(ht_read_string(&cursor), "hi");
    assert_true(ht_cursor_check(&cursor, "the name", &err));
    assert_string_equal(ht_read_string(&cursor), "");
    assert_int_equal(ht_read8(&cursor), 0);
    assert_false(ht_cursor_check(&cursor, "the name", &err));
    assert_string_equal(err.message, "sample: the name is cut short at byte 107");
}

TEST(a_count_that_overflows_is_an_overrun)
{
    struct ht_cursor cursor = sample_cursor();

    assert_int_equal(ht_read_array(&cursor, (UINT64_C(1) << 61) + 1, 8).size, 0);
    assert_true(cursor.overrun);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overrun_names_the_file_and_position),
        cmocka_unit_test(a_count_that_overflows_is_an_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
