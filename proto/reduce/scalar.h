/* Scalar kernels, for the types and ops that do not benefit from vectors. Only the portable variant
 * includes this file, and every set falls back on it. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "proto/reduce/kernels.h"

/* Macros that make types cannot put them in parentheses, and only a NaN differs from itself. */
/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression) */

#define SCALAR_KERNEL(name, Type, read, combine, write) \
    static void name(UNUSED const struct reduction *reduction, void *out, const void *const *sources, \
                     size_t source_count, size_t count) \
    { \
        for (size_t at = 0; at < count * sizeof(Type); at += sizeof(Type)) { \
            Type total, next; \
            memcpy(&next, (const char *)sources[0] + at, sizeof(Type)); \
            total = read(next); \
            for (size_t source = 1; source < source_count; source++) { \
                memcpy(&next, (const char *)sources[source] + at, sizeof(Type)); \
                next = read(next); \
                total = combine(total, next); \
            } \
            write((char *)out + at, total); \
        } \
    }

/* These work on both integers and floats. */
#define IS_NAN(x) ((x) != (x))
#define IS_NEGATIVE(x) (signbit(1.0F * (x)) != 0)
#define BELOW(a, b) ((a) < (b) || ((a) == (b) && IS_NEGATIVE(a) && !IS_NEGATIVE(b)))

/* An x87 long double fills only 10 of its bytes. */
#define BYTES_USED(x) _Generic((x), long double : LDBL_MANT_DIG == 64 ? 10 : 16, default : sizeof(x))
#define ONE_NAN_OF(x) _Generic((x), float : NAN, double : NAN, long double : NAN, default : 0)

/* Stores a number with zeroed padding. Every NaN is written with the same bits. */
#define PUT(to, x) \
    ({ \
        const __typeof__(x) number = IS_NAN(x) ? ONE_NAN_OF(x) : (x); \
        memcpy(memset(to, 0, sizeof(number)), &number, BYTES_USED(number)); \
    })
#define PUT_BOTH(to, x) \
    ({ \
        memset(to, 0, sizeof(x)); \
        PUT(to, (x).first); \
        PUT((to) + offsetof(__typeof__(x), second), (x).second); \
    })

#define IS_TRUE(x) ((x) != 0)
#define LEAST(a, b) (IS_NAN(a) || BELOW(a, b) ? (a) : (b))
#define GREATEST(a, b) (IS_NAN(a) || BELOW(b, a) ? (a) : (b))
#define SHARE(x) ((x) / reduction->divisor)
#define PUT_MEAN(to, x) PUT(to, SHARE(x))

SCALAR_KERNEL(sum_u128, __uint128_t, SAME, ADD, PUT)
SCALAR_KERNEL(prod_u128, __uint128_t, SAME, MULTIPLY, PUT)
SCALAR_KERNEL(min_u128, __uint128_t, SAME, MIN, PUT)
SCALAR_KERNEL(max_u128, __uint128_t, SAME, MAX, PUT)
SCALAR_KERNEL(min_i128, __int128_t, SAME, MIN, PUT)
SCALAR_KERNEL(max_i128, __int128_t, SAME, MAX, PUT)
SCALAR_KERNEL(land_u128, __uint128_t, IS_TRUE, AND, PUT)
SCALAR_KERNEL(lor_u128, __uint128_t, IS_TRUE, OR, PUT)
SCALAR_KERNEL(lxor_u128, __uint128_t, IS_TRUE, XOR, PUT)
SCALAR_KERNEL(band_u128, __uint128_t, SAME, AND, PUT)
SCALAR_KERNEL(bor_u128, __uint128_t, SAME, OR, PUT)
SCALAR_KERNEL(bxor_u128, __uint128_t, SAME, XOR, PUT)

SCALAR_KERNEL(sum_long_double, long double, SAME, ADD, PUT)
SCALAR_KERNEL(prod_long_double, long double, SAME, MULTIPLY, PUT)
SCALAR_KERNEL(min_long_double, long double, SAME, LEAST, PUT)
SCALAR_KERNEL(max_long_double, long double, SAME, GREATEST, PUT)
SCALAR_KERNEL(avg_long_double, long double, SAME, ADD, PUT_MEAN)
SCALAR_KERNEL(shares_long_double, long double, SHARE, ADD, PUT)

#define TWO_NUMBERS(name, First, Second) \
    struct name { \
        First first; \
        Second second; \
    };

#define COMPLEX_MULTIPLY(a, b) \
    ((__typeof__(a)){(a).first * (b).first - (a).second * (b).second, \
                     (a).first * (b).second + (a).second * (b).first})
#define COMPLEX_KERNEL(name, Part) \
    TWO_NUMBERS(name, Part, Part) \
    SCALAR_KERNEL(prod_##name, struct name, SAME, COMPLEX_MULTIPLY, PUT_BOTH)

COMPLEX_KERNEL(complex64, float)
COMPLEX_KERNEL(complex128, double)
COMPLEX_KERNEL(complex_long_double, long double)

/* MINLOC and MAXLOC. A NaN beats any value. Equal values, including +0 and -0, go to the lowest index. The
 * later tests make the result's bits independent of the order, since an index can be a float too. */
#define LOCATOR(name, pair, beats, wins_by_sign) \
    static struct pair better_##name(struct pair a, struct pair b) \
    { \
        if (IS_NAN(a.first) != IS_NAN(b.first)) \
            return IS_NAN(a.first) ? a : b; \
        if (a.first != b.first && !IS_NAN(a.first)) \
            return a.first beats b.first ? a : b; \
        if (IS_NAN(a.second) != IS_NAN(b.second)) \
            return IS_NAN(a.second) ? b : a; \
        if (BELOW(a.second, b.second) || BELOW(b.second, a.second)) \
            return BELOW(a.second, b.second) ? a : b; \
        return wins_by_sign(a.first) ? a : b; \
    } \
    SCALAR_KERNEL(name, struct pair, SAME, better_##name, PUT_BOTH)
#define PAIR_KERNELS(pair, Value, Index) \
    TWO_NUMBERS(pair, Value, Index) \
    LOCATOR(minloc_##pair, pair, <, IS_NEGATIVE) \
    LOCATOR(maxloc_##pair, pair, >, !IS_NEGATIVE)

PAIR_KERNELS(int16_int, int16_t, int)
PAIR_KERNELS(int32_int, int32_t, int)
PAIR_KERNELS(int64_int, int64_t, int)
PAIR_KERNELS(float32_int, float, int)
PAIR_KERNELS(float64_int, double, int)
PAIR_KERNELS(long_double_int, long double, int)
PAIR_KERNELS(float32_pair, float, float)
PAIR_KERNELS(float64_pair, double, double)
/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

#define PAIR_OPS(pair) [OP_MINLOC] = minloc_##pair, [OP_MAXLOC] = maxloc_##pair

const struct kernel_set kernels_scalar = {
    .name = "scalar",
    .whole[TYPE_INT128] = {INTEGER_OPS(i, 128)},
    .whole[TYPE_UINT128] = {INTEGER_OPS(u, 128)},
    .whole[TYPE_LONG_DOUBLE] = {FLOAT_OPS(long_double)},
    .whole[TYPE_COMPLEX64][OP_PROD] = prod_complex64,
    .whole[TYPE_COMPLEX128][OP_PROD] = prod_complex128,
    .whole[TYPE_COMPLEX_LONG_DOUBLE][OP_PROD] = prod_complex_long_double,
    .whole[TYPE_INT16_INT] = {PAIR_OPS(int16_int)},
    .whole[TYPE_INT32_INT] = {PAIR_OPS(int32_int)},
    .whole[TYPE_INT64_INT] = {PAIR_OPS(int64_int)},
    .whole[TYPE_FLOAT32_INT] = {PAIR_OPS(float32_int)},
    .whole[TYPE_FLOAT64_INT] = {PAIR_OPS(float64_int)},
    .whole[TYPE_LONG_DOUBLE_INT] = {PAIR_OPS(long_double_int)},
    .whole[TYPE_FLOAT32_PAIR] = {PAIR_OPS(float32_pair)},
    .whole[TYPE_FLOAT64_PAIR] = {PAIR_OPS(float64_pair)},
    .shares[TYPE_LONG_DOUBLE] = shares_long_double,
};
