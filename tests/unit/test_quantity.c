/* Sizes and durations as people type them. */
#include <errno.h>

#include "proto/base/clock.h"
#include "proto/base/quantity.h"
#include "tests/harness/testing.h"

static int64_t size_of(const char *text)
{
    uint64_t bytes;
    const int r = parse_size(text, &bytes);
    return r < 0 ? r : (int64_t)bytes;
}

static int64_t duration_of(const char *text)
{
    int64_t span;
    const int r = parse_duration(text, &span);
    return r < 0 ? r : span;
}

TEST(units_are_read_however_they_are_spelled)
{
    assert_int_equal(size_of("4096"), 4096);
    assert_int_equal(size_of("64M"), 64 * MIB);
    assert_int_equal(size_of("64 MiB"), 64 * MIB);
    assert_int_equal(size_of("1.5g"), 1536 * MIB);
    assert_int_equal(duration_of("30"), 30 * SECOND);
    assert_int_equal(duration_of("500ms"), 500 * MILLISECOND);
    assert_int_equal(duration_of(".1 S"), 100 * MILLISECOND);
    assert_int_equal(duration_of("2min"), 120 * SECOND);
}

TEST(anything_else_is_refused)
{
    const char *const wrong[] = {"", ".", "s", "-1", "1e3", "1,5", "1.2.3", "5 parsecs", "0x10"};
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        assert_int_equal(size_of(wrong[i]), -EINVAL);
        assert_int_equal(duration_of(wrong[i]), -EINVAL);
    }
    assert_int_equal(size_of("99999999999T"), -ERANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_read_however_they_are_spelled),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
