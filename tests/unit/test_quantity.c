/* Sizes, durations and rates as people type them. */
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

static int64_t rate_of(const char *text)
{
    uint64_t rate;
    const int r = parse_rate(text, &rate);
    return r < 0 ? r : (int64_t)rate;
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
    assert_int_equal(duration_of("700ns"), 700);
    assert_int_equal(duration_of("1.5us"), 1500);
    assert_int_equal(duration_of("15\u00B5s"), 15000);
    assert_int_equal(duration_of("15 \u03BCs"), 15000);
}

TEST(anything_else_is_refused)
{
    const char *const wrong[] = {"", ".", "s", "-1", "1e3", "1,5", "1.2.3", "5 parsecs", "0x10"};
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        assert_int_equal(size_of(wrong[i]), -EINVAL);
        assert_int_equal(duration_of(wrong[i]), -EINVAL);
        assert_int_equal(rate_of(wrong[i]), -EINVAL);
    }
    assert_int_equal(size_of("99999999999T"), -ERANGE);
}

TEST(a_rate_is_in_bits_or_in_bytes)
{
    const char *const same[] = {"10Gbit/s", "10 Gbit",      "10000mbit", "10Gbps",   "10Gb/s",
                                "10GBIT/S", "10 Gbits/sec", "1.25GB/s",  "1250MBps", "1.25 gbytes/s"};
    for (size_t i = 0; i < LENGTH(same); i++)
        assert_int_equal(rate_of(same[i]), 1250000000);
    assert_int_equal(rate_of("900MiB/s"), 900 * MIB);
    assert_int_equal(rate_of("80bit/s"), 10);
    assert_int_equal(rate_of("10Gbit/h"), -EINVAL);
}

TEST(a_rate_that_could_be_either_is_refused)
{
    const char *const unclear[] = {"10", "10G", "10G/s", "10gb", "10GB", "10gb/s", "10gbps", "10GBPS"};
    for (size_t i = 0; i < LENGTH(unclear); i++)
        assert_int_equal(rate_of(unclear[i]), -EDOM);
}

TEST(values_are_printed_in_the_handiest_unit)
{
    char text[QUANTITY_BYTES];
    assert_string_equal(format_size(0, text), "0");
    assert_string_equal(format_size(64 * KIB, text), "64K");
    assert_string_equal(format_size(1536 * KIB, text), "1.5M");
    assert_string_equal(format_size(64 * KIB - 1, text), "65535");
    assert_string_equal(format_duration(15200, text), "15.2us");
    assert_string_equal(format_duration(100 * MILLISECOND, text), "100ms");
    assert_string_equal(format_duration(90 * SECOND, text), "90s");
    assert_string_equal(format_duration(300 * SECOND, text), "5min");
    assert_string_equal(format_rate(1250000000, text), "10Gbit/s");
    assert_string_equal(format_rate(1200000000, text), "1.2GB/s");
    assert_string_equal(format_rate(900 * MIB, text), "900MiB/s");
}

TEST(printed_values_read_back_to_the_same)
{
    char text[QUANTITY_BYTES];
    srandom(1);
    for (int round = 0; round < 5000; round++) {
        int64_t value = (random() << 31 | random()) >> random() % 63;
        const int64_t factor = round % 2 ? 10 : 2;
        for (long zeros = random() % 30; zeros > 0 && value < (INT64_C(1) << 58); zeros--)
            value *= factor;

        assert_int_equal(size_of(format_size((uint64_t)value, text)), value);
        assert_int_equal(duration_of(format_duration(value, text)), value);
        assert_int_equal(rate_of(format_rate((uint64_t)value, text)), value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_read_however_they_are_spelled),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(a_rate_is_in_bits_or_in_bytes),
        cmocka_unit_test(a_rate_that_could_be_either_is_refused),
        cmocka_unit_test(values_are_printed_in_the_handiest_unit),
        cmocka_unit_test(printed_values_read_back_to_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
