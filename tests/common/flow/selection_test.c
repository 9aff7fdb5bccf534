#include "common/flow/selection.h"

#include "tests/support/unit.h"

static void check(const char *text, uint64_t first, uint64_t last)
{
    struct ht_selection selection = {0};

    assert_true(ht_selection_parse_time(&selection, text));
    if (selection.in_shares)
        ht_selection_place(&selection, (struct ht_time_range){1000, 2000});
    assert_int_equal(selection.time.first, first);
    assert_int_equal(selection.time.last, last);
}

static void spans_and_shares_are_read(HT_UNUSED void **state)
{
    check("1.5, 2", 1500000000, 2000000000);
    check(",", 0, UINT64_MAX);
    check("10%-20%", 1101, 1200);
    check("10%/2", 1101, 1200);
    check("10%", 0, 1100);
    check(" 99.5% - 100% ", 1996, UINT64_MAX);
}

static void nonsense_is_refused(HT_UNUSED void **state)
{
    static const char *const texts[] = {"5",     "2,1",    "20%-10%", "10%-20",     "0%-101%",
                                        "10%/0", "10%/11", "0%/1",    "10%/1,10%/2"};

    for (size_t i = 0; i < HT_LENGTH(texts); i++)
        assert_false(ht_selection_parse_time(&(struct ht_selection){0}, texts[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_and_shares_are_read),
        cmocka_unit_test(nonsense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
