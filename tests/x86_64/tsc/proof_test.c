#include "x86_64/tsc/proof.h"

#include <string.h>

#include "tests/support/unit.h"
#include "x86_64/record/arch.h"

/* As on a machine whose CPUs' counters lie far apart. */
static uint64_t unsteady_counter(void)
{
    static unsigned readings;

    return ht_x86_64_record.read_counter() + (readings++ / 2 % 2 ? 10000000 : 0);
}

TEST(a_counter_that_jumps_fails_the_proof)
{
    FILE *out = tmpfile();
    struct ht_error err;

    if (!ht_x86_64_record.read_counter)
        skip();
    assert_true(ht_tsc_prove(ht_x86_64_record.read_counter, out, &err));
    assert_false(ht_tsc_prove(unsteady_counter, out, &err));
    assert_non_null(strstr(err.message, "does not keep step"));
    fclose(out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_counter_that_jumps_fails_the_proof)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
