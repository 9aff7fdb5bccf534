#include "common/base/text.h"

#include "common/base/memory.h"
#include "tests/support/unit.h"

TEST(controls_and_broken_utf8_become_visible)
{
    HT_AUTO_FREE char *text = ht_printable("gr\xc3\xbc\xc3\x9f\x1b[2J\n\xc2\x9b\xe2\x82");

    assert_string_equal(text, "gr\xc3\xbc\xc3\x9f\\x1b[2J\\x0a\\xc2\\x9b\\xe2\\x82");
}

TEST(numbers_are_decimal_or_hex_and_whole)
{
    uint64_t value = 0;

    assert_true(ht_parse_number("010", &value));
    assert_int_equal(value, 10);
    assert_true(ht_parse_number("0XfF", &value));
    assert_int_equal(value, 255);
    assert_false(ht_parse_number("-1", &value));
    assert_false(ht_parse_number("0x", &value));
    assert_false(ht_parse_number("18446744073709551616", &value));
}

TEST(figures_read_well)
{
    assert_string_equal(ht_count(1234567).text, "1,234,567");
    assert_string_equal(ht_size(4096).text, "4 KiB");
    assert_string_equal(ht_size(1023).text, "1023 B");
    assert_string_equal(ht_duration(1250000).text, "1.25 ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_and_broken_utf8_become_visible),
        cmocka_unit_test(numbers_are_decimal_or_hex_and_whole),
        cmocka_unit_test(figures_read_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
