/* Every variant of the kernels that this CPU can run, against the plain reference. */
#include <fenv.h>
#include <math.h>

#include "proto/reduce/copy.h"
#include "proto/reduce/reduce.h"
#include "tests/harness/reference.h"
#include "tests/harness/testing.h"

#define SOURCES_MAX 9
#define COUNT_MAX 600

static const struct kernel_set *sets[KERNEL_SETS_MAX];
static size_t set_count;

/* Any bits at all, or a value at which arithmetic tends to go wrong. */
static void draw_element(colld_type type, void *array, size_t index, uint64_t *state)
{
    static const double floats[] = {0,        -0.0,      1,     -1,     0.1,  3,    NAN,
                                    INFINITY, -INFINITY, 65504, 3.3e38, 6e-8, 1e-40};
    static const double integers[] = {0, 1, -1, 127, -128, 200};
    const uint64_t bits = random_next(state), choice = random_next(state);

    if (choice % 3 == 0)
        memcpy((char *)array + index * reference_size(type), &bits, reference_size(type));
    else if (type < COLLD_FLOAT16)
        reference_store(type, array, index, integers[bits % LENGTH(integers)]);
    else if (choice % 8 == 0)
        reference_store(type, array, index, floats[bits % LENGTH(floats)]);
    else
        reference_store(type, array, index, (double)(bits % 20001) / 1000 - 10);
}

static void check_kernel(colld_type type, colld_op op, size_t source_count, size_t count, uint64_t *state)
{
    static uint8_t inputs[SOURCES_MAX][COUNT_MAX * 8 + 8], expected[COUNT_MAX * 8 + 16],
        got[sizeof(expected)];
    const void *sources[SOURCES_MAX];
    for (size_t source = 0; source < source_count; source++) {
        uint8_t *misaligned = inputs[source] + random_next(state) % 8;
        for (size_t i = 0; i < count; i++)
            draw_element(type, misaligned, i, state);
        sources[source] = misaligned;
    }
    memset(expected, 0xa5, sizeof(expected));
    reference_reduce(type, op, sources, source_count, count, expected + 1);

    const void *const last = sources[source_count - 1];
    for (size_t set = 0; set < set_count; set++) {
        for (int in_place = 0; in_place < 2; in_place++) {
            memset(got, 0xa5, sizeof(got));
            sources[source_count - 1] = in_place ? memcpy(got + 1, last, count * reference_size(type)) : last;
            const struct reduction whole = reduction_of(sets[set], (enum type)type, (enum op)op, STAGE_WHOLE,
                                                        (struct mean){source_count, source_count, false});
            reduce(&whole, got + 1, sources, source_count, count);
            if (memcmp(got, expected, sizeof(got)) != 0)
                fail_msg("%s: %s of %zu x %zu %s", sets[set]->name, op_name(op), source_count, count,
                         type_name(type));
        }
    }
}

TEST(every_type_and_op_matches_the_reference)
{
    const size_t counts[] = {0, 1, 7, 16, 65, 255, 256, COUNT_MAX};
    uint64_t seed = 1;

    for (colld_type type = 0; type < TYPES; type++) {
        assert_int_equal(types[type].size, reference_size(type));
        for (colld_op op = 0; op < OPS; op++) {
            assert_int_equal(type_has_op((enum type)type, (enum op)op), reference_has_op(type, op));
            for (size_t sources = 1; sources <= SOURCES_MAX && reference_has_op(type, op); sources++)
                for (size_t i = 0; i < LENGTH(counts); i++)
                    check_kernel(type, op, sources, counts[i], &seed);
        }
    }
}

/* Every 16-bit value averaged with the next is a tie, and with itself is itself. */
TEST(every_short_float_rounds_to_nearest_even)
{
    static uint16_t values[65537], expected[65536], got[65536];
    for (size_t i = 0; i < LENGTH(values); i++)
        values[i] = (uint16_t)i;

    for (colld_type type = COLLD_FLOAT16; type <= COLLD_BFLOAT16; type++) {
        for (int step = 0; step < 2; step++) {
            const void *const sources[] = {values, values + step};
            reference_reduce(type, COLLD_AVG, sources, 2, LENGTH(got), expected);
            for (size_t set = 0; set < set_count; set++) {
                const struct reduction mean =
                    reduction_of(sets[set], (enum type)type, OP_AVG, STAGE_WHOLE, (struct mean){2, 2, false});
                reduce(&mean, got, sources, 2, LENGTH(got));
                assert_memory_equal(got, expected, sizeof(got));
            }
        }
    }
}

/* Three ranks, two of them on one node, that each give nearly the type's largest value. */
static void check_mean_in_stages(const struct kernel_set *set, colld_type type, double value)
{
    uint8_t input[70 * 8], partials[2][sizeof(input)], result[sizeof(input)];
    for (size_t i = 0; i < 70; i++)
        reference_store(type, input, i, value);

    struct reduction stages[STAGE_FINISH + 1];
    for (enum stage stage = 0; stage <= STAGE_FINISH; stage++)
        stages[stage] = reduction_of(set, (enum type)type, OP_AVG, stage, (struct mean){3, 3, false});
    reduce(&stages[STAGE_COLLECT], partials[0], (const void *[]){input, input}, 2, 70);
    reduce(&stages[STAGE_COLLECT], partials[1], (const void *[]){input}, 1, 70);
    reduce(&stages[STAGE_COMBINE], partials[0], (const void *[]){partials[0], partials[1]}, 2, 70);
    reduce(&stages[STAGE_FINISH], result, (const void *[]){partials[0]}, 1, 70);
    assert_memory_equal(result, input, 70 * reference_size(type));
}

TEST(a_mean_that_fits_does_not_overflow)
{
    for (size_t set = 0; set < set_count; set++) {
        check_mean_in_stages(sets[set], COLLD_FLOAT16, 65504);
        check_mean_in_stages(sets[set], COLLD_BFLOAT16, 3.38e38);
        check_mean_in_stages(sets[set], COLLD_FLOAT32, 5);
        check_mean_in_stages(sets[set], COLLD_FLOAT64, 5);
    }
}

TEST(the_callers_rounding_mode_is_ignored_and_kept)
{
    const float one = 1, tiny = 0x1p-30F;
    const struct reduction sum =
        reduction_of(kernel_set_fastest(), TYPE_FLOAT32, OP_SUM, STAGE_WHOLE, (struct mean){2, 2, false});
    float result;
    volatile float own = one;

    fesetround(FE_UPWARD);
    reduce(&sum, &result, (const void *[]){&one, &tiny}, 2, 1);
    own += tiny;
    fesetround(FE_TONEAREST);
    assert_true(result == 1);
    assert_true(own > 1);
}

TEST(a_copy_past_the_cache_is_a_copy)
{
    uint8_t from[400], got[400], expected[400];
    for (size_t i = 0; i < sizeof(from); i++)
        from[i] = (uint8_t)(i * 7 + 1);

    for (size_t offset = 0; offset < 70; offset++) {
        for (size_t bytes = 0; bytes < 300; bytes += 13) {
            memcpy((uint8_t *)memset(expected, 0, sizeof(expected)) + offset, from + 3, bytes);
            copy_past_cache((uint8_t *)memset(got, 0, sizeof(got)) + offset, from + 3, bytes);
            assert_memory_equal(got, expected, sizeof(got));
        }
    }
}

int main(void)
{
    set_count = kernel_sets(sets);
    for (size_t set = 0; set < set_count; set++)
        printf("# testing the %s kernels\n", sets[set]->name);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_op_matches_the_reference),
        cmocka_unit_test(every_short_float_rounds_to_nearest_even),
        cmocka_unit_test(a_mean_that_fits_does_not_overflow),
        cmocka_unit_test(the_callers_rounding_mode_is_ignored_and_kept),
        cmocka_unit_test(a_copy_past_the_cache_is_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
