/* Every variant of the kernels that this CPU can run, against the plain reference. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "proto/reduce/copy.h"
#include "proto/reduce/reduce.h"
#include "tests/harness/reference.h"
#include "tests/harness/testing.h"

#define SOURCES_MAX 9
#define COUNT_MAX 600
#define BYTES_MAX (COUNT_MAX * ELEMENT_BYTES_MAX + 16)

static const struct kernel_set *sets[KERNEL_SETS_MAX];
static size_t set_count;

/* Any bits at all, or a value at which arithmetic tends to go wrong. Padding is junk. */
static void draw_element(colld_type type, uint8_t *element, uint64_t *state)
{
    static const long double floats[] = {0,         -0.0,  1,      -1,   0.1L,  3,       NAN,      INFINITY,
                                         -INFINITY, 65504, 3.3e38, 6e-8, 1e-40, DBL_MAX, LDBL_MAX, LDBL_MIN};
    static const double integers[] = {0, 1, -1, 127, -128, 200, 0x1p64};
    for (size_t i = 0; i < reference_size(type); i++)
        element[i] = (uint8_t)random_next(state);

    for (size_t part = 0; part < forms[type].part_count; part++) {
        const uint64_t bits = random_next(state), choice = random_next(state);
        const colld_type own = forms[type].parts[part].type;
        if (choice % 3 == 0)
            continue;
        if (forms[own].kind != FORM_FLOAT)
            reference_store_part(type, element, part, integers[bits % LENGTH(integers)]);
        else if (choice % 8 == 0 || forms[type].kind == FORM_PAIR)
            reference_store_part(type, element, part, floats[bits % (choice & 16 ? LENGTH(floats) : 2)]);
        else
            reference_store_part(type, element, part, (long double)(bits % 20001) / 1000 - 10);
        if (own == COLLD_LONG_DOUBLE && LDBL_MANT_DIG == 64)
            memset(element + forms[type].parts[part].offset + 10, (int)(bits | 1) & 0xff, 6);
    }
}

static void draw_sources(colld_type type, const void **sources, size_t source_count, size_t count,
                         uint64_t *state)
{
    static uint8_t inputs[SOURCES_MAX][BYTES_MAX];
    for (size_t source = 0; source < source_count; source++) {
        uint8_t *misaligned = inputs[source] + random_next(state) % 8;
        for (size_t i = 0; i < count; i++)
            draw_element(type, misaligned + i * reference_size(type), state);
        sources[source] = misaligned;
    }
}

static void check_kernel(colld_type type, colld_op op, struct mean mean, size_t count, uint64_t *state)
{
    static uint8_t expected[BYTES_MAX], got[BYTES_MAX];
    const void *sources[SOURCES_MAX];
    draw_sources(type, sources, mean.terms, count, state);
    memset(expected, 0xa5, sizeof(expected));
    if (op == COLLD_AVG && mean.before)
        reference_average_before(type, sources, mean.terms, count, expected + 1);
    else
        reference_reduce(type, op, sources, mean.terms, count, expected + 1);

    const size_t replaced = random_next(state) % mean.terms;
    const void *const source = sources[replaced];
    for (size_t set = 0; set < set_count; set++) {
        for (int in_place = 0; in_place < 2; in_place++) {
            memset(got, 0xa5, sizeof(got));
            sources[replaced] = in_place ? memcpy(got + 1, source, count * reference_size(type)) : source;
            const struct reduction whole =
                reduction_of(sets[set], (enum type)type, (enum op)op, STAGE_WHOLE, mean);
            reduce(&whole, got + 1, sources, mean.terms, count);
            if (memcmp(got, expected, sizeof(got)) != 0)
                fail_msg("%s: %s of %u x %zu %s", sets[set]->name, op_name(op), mean.terms, count,
                         type_name(type));
        }
    }
}

static void for_each_type_and_op(void (*check)(colld_type type, colld_op op, uint64_t *state))
{
    uint64_t seed = 1;
    for (colld_type type = 0; type < TYPES; type++)
        for (colld_op op = 0; op < OPS; op++)
            if (reference_has_op(type, op))
                check(type, op, &seed);
}

TEST(types_have_the_sizes_and_ops_of_the_reference)
{
    for (colld_type type = 0; type < TYPES; type++) {
        assert_int_equal(types[type].size, reference_size(type));
        assert_true(powerof2(types[type].size) && types[type].size <= ELEMENT_BYTES_MAX);
        for (colld_op op = 0; op < OPS; op++)
            assert_int_equal(type_has_op((enum type)type, (enum op)op), reference_has_op(type, op));
    }
}

static void check_counts(colld_type type, colld_op op, uint64_t *state)
{
    const size_t counts[] = {0, 1, 7, 16, 65, 255, 256, COUNT_MAX};
    for (uint32_t ranks = 1; ranks <= SOURCES_MAX; ranks++) {
        for (size_t i = 0; i < LENGTH(counts); i++)
            check_kernel(type, op, (struct mean){ranks, ranks, false}, counts[i], state);
        check_kernel(type, op, (struct mean){ranks, ranks, true}, 255, state);
    }
}

TEST(every_type_and_op_matches_the_reference)
{
    for_each_type_and_op(check_counts);
}

static void run(colld_type type, colld_op op, const void *a, const void *b, size_t count, void *out)
{
    const struct reduction whole =
        reduction_of(sets[0], (enum type)type, (enum op)op, STAGE_WHOLE, (struct mean){2, 2, false});
    reduce(&whole, out, (const void *[]){a, b}, 2, count);
}

static void check_commutes(colld_type type, colld_op op, uint64_t *state)
{
    static uint8_t results[2][BYTES_MAX];
    const void *sources[2];
    draw_sources(type, sources, 2, COUNT_MAX, state);
    run(type, op, sources[0], sources[1], COUNT_MAX, results[0]);
    run(type, op, sources[1], sources[0], COUNT_MAX, results[1]);
    assert_memory_equal(results[0], results[1], COUNT_MAX * reference_size(type));
}

TEST(every_op_commutes_in_bits)
{
    for_each_type_and_op(check_commutes);
}

TEST(locations_prefer_a_nan_and_then_the_lowest_index)
{
    static const struct {
        struct {
            double value;
            int index;
        } a, b;
        int least, greatest;
    } cases[] = {
        {{1, 7}, {2, 3}, 7, 3},      {{1, 7}, {1, -3}, -3, -3},   {{NAN, 7}, {-INFINITY, 3}, 7, 7},
        {{NAN, 7}, {-NAN, 3}, 3, 3}, {{-0.0, 7}, {0.0, 3}, 3, 3},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int result[4];
        run(COLLD_FLOAT64_INT, COLLD_MINLOC, &cases[i].a, &cases[i].b, 1, result);
        assert_int_equal(result[2], cases[i].least);
        run(COLLD_FLOAT64_INT, COLLD_MAXLOC, &cases[i].a, &cases[i].b, 1, result);
        assert_int_equal(result[2], cases[i].greatest);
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

/* Three ranks, two of them on one node, that each give `value`. */
static void check_mean_in_stages(colld_type type, struct mean mean, long double value)
{
    uint8_t input[70 * ELEMENT_BYTES_MAX], partials[2][sizeof(input)], result[sizeof(input)];
    for (size_t i = 0; i < 70 * forms[type].part_count; i++)
        reference_store(forms[type].parts[0].type, input, i, value);

    for (size_t set = 0; set < set_count; set++) {
        struct reduction stages[STAGE_FINISH + 1];
        for (enum stage stage = 0; stage <= STAGE_FINISH; stage++)
            stages[stage] = reduction_of(sets[set], (enum type)type, OP_AVG, stage, mean);
        reduce(&stages[STAGE_COLLECT], partials[0], (const void *[]){input, input}, 2, 70);
        reduce(&stages[STAGE_COLLECT], partials[1], (const void *[]){input}, 1, 70);
        reduce(&stages[STAGE_COMBINE], partials[0], (const void *[]){partials[0], partials[1]}, 2, 70);
        reduce(&stages[STAGE_FINISH], result, (const void *[]){partials[0]}, 1, 70);
        assert_memory_equal(result, input, 70 * reference_size(type));
        reduce(&stages[STAGE_WHOLE], result, (const void *[]){input, input, input}, 3, 70);
        assert_memory_equal(result, input, 70 * reference_size(type));
    }
}

TEST(a_mean_that_fits_does_not_overflow)
{
    const struct mean after = {3, 3, false}, before = {3, 3, true};
    check_mean_in_stages(COLLD_FLOAT16, after, 65504);
    check_mean_in_stages(COLLD_FLOAT16, before, 65504);
    check_mean_in_stages(COLLD_BFLOAT16, after, 3.38e38);
    check_mean_in_stages(COLLD_FLOAT32, before, 0x3p126);
    check_mean_in_stages(COLLD_COMPLEX64, before, 0x3p126);
    check_mean_in_stages(COLLD_FLOAT64, before, 0x3p1022);
    check_mean_in_stages(COLLD_COMPLEX128, before, 0x3p1022);
    check_mean_in_stages(COLLD_LONG_DOUBLE, before, 0x3p16382L);
    check_mean_in_stages(COLLD_COMPLEX_LONG_DOUBLE, before, 0x3p16382L);
}

TEST(the_mean_of_a_prefix_divides_by_its_terms)
{
    for (colld_type type = 0; type < TYPES; type++)
        if (reference_has_op(type, COLLD_AVG))
            check_mean_in_stages(type, (struct mean){11, 3, false}, 5);
}

/* A trap is a crash, whether it comes in the kernel or at the caller's next sum. */
static void check_environment(colld_type type, colld_op op, uint64_t *state)
{
    static uint8_t expected[BYTES_MAX], got[BYTES_MAX];
    volatile float own = 1;
    volatile long double own_long = 1;
    const void *sources[2];
    draw_sources(type, sources, 2, COUNT_MAX, state);
    reference_reduce(type, op, sources, 2, COUNT_MAX, expected);

    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW);
    run(type, op, sources[0], sources[1], COUNT_MAX, got);
    own += 0x1p-30F;
    own_long += 0x1p-120L;
    fesetenv(FE_DFL_ENV);
    assert_memory_equal(got, expected, COUNT_MAX * reference_size(type));
    assert_true(own > 1 && own_long > 1);
}

TEST(the_callers_rounding_and_traps_are_ignored_and_kept)
{
    for_each_type_and_op(check_environment);
}

TEST(a_copy_past_the_cache_is_a_copy)
{
    uint8_t from[400], got[400], expected[400];
    for (size_t i = 0; i < sizeof(from); i++)
        from[i] = (uint8_t)(i * 7 + 1);

    for (size_t offset = 0; offset < 70; offset++) {
        for (size_t bytes = 0; bytes < 300; bytes += 13) {
            memcpy((uint8_t *)memset(expected, 0, sizeof(expected)) + offset, from + 3, bytes);
            copy_nontemporal((uint8_t *)memset(got, 0, sizeof(got)) + offset, from + 3, bytes);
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
        cmocka_unit_test(types_have_the_sizes_and_ops_of_the_reference),
        cmocka_unit_test(every_type_and_op_matches_the_reference),
        cmocka_unit_test(every_op_commutes_in_bits),
        cmocka_unit_test(locations_prefer_a_nan_and_then_the_lowest_index),
        cmocka_unit_test(every_short_float_rounds_to_nearest_even),
        cmocka_unit_test(a_mean_that_fits_does_not_overflow),
        cmocka_unit_test(the_mean_of_a_prefix_divides_by_its_terms),
        cmocka_unit_test(the_callers_rounding_and_traps_are_ignored_and_kept),
        cmocka_unit_test(a_copy_past_the_cache_is_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
