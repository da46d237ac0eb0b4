/* The source of all vector kernels. Each variant defines KERNEL_SET, KERNEL_SET_NAME and VECTOR_BYTES,
 * includes this file, and is compiled for its own instruction set. */
#pragma once

#include "proto/reduce/elements.h"
#include "proto/reduce/reduce.h"

#define EACH(way, ways) _Pragma("GCC unroll 4") for (size_t way = 0; (way) < (ways); (way)++)

/* Reduces from element `at` while at least `ways` whole vectors are left. The accumulators stay in
 * registers across all sources, so each input is read once and the output written once. */
#define SWEEP(ways, lanes, In, Total, Out, read, combine, write) \
    for (; at + (ways) * (lanes) <= count; at += (ways) * (lanes)) { \
        typedef VECTOR(In, lanes) inputs; \
        typedef VECTOR(Total, lanes) totals; \
        typedef VECTOR(Out, lanes) outputs; \
        typedef VECTOR(uint32_t, lanes) UNUSED words; \
        totals total[ways]; \
        const inputs *in = (const inputs *)((const char *)sources[0] + at * sizeof(In)); \
        EACH(way, ways) \
            total[way] = read(in[way]); \
        for (size_t source = 1; source < source_count; source++) { \
            in = (const inputs *)((const char *)sources[source] + at * sizeof(In)); \
            EACH(way, ways) { \
                const totals next = read(in[way]); \
                total[way] = combine(total[way], next); \
            } \
        } \
        EACH(way, ways) \
            ((outputs *)((char *)out + at * sizeof(Out)))[way] = write(total[way]); \
    }

/* The tail runs the same code on vectors of one element. */
#define KERNEL(name, In, Total, ...) \
    static void name(const struct reduction *reduction, void *out, const void *const *sources, \
                     size_t source_count, size_t count) \
    { \
        UNUSED const struct reduction how = *reduction; \
        size_t at = 0; \
        SWEEP((size_t)4, VECTOR_BYTES / sizeof(Total), In, Total, __VA_ARGS__) \
        SWEEP((size_t)1, 1, In, Total, __VA_ARGS__) \
    }

#define INTEGER_KERNEL(name, Type, read, combine) KERNEL(name, Type, Type, Type, read, combine, SAME)

/* Signed integers share the unsigned kernels, which wrap, for all but MIN and MAX. */
#define INTEGER_KERNELS(bits) \
    INTEGER_KERNEL(sum_u##bits, uint##bits##_t, SAME, ADD) \
    INTEGER_KERNEL(prod_u##bits, uint##bits##_t, SAME, MULTIPLY) \
    INTEGER_KERNEL(min_u##bits, uint##bits##_t, SAME, LESSER) \
    INTEGER_KERNEL(max_u##bits, uint##bits##_t, SAME, GREATER) \
    INTEGER_KERNEL(min_i##bits, int##bits##_t, SAME, LESSER) \
    INTEGER_KERNEL(max_i##bits, int##bits##_t, SAME, GREATER) \
    INTEGER_KERNEL(land_u##bits, uint##bits##_t, TRUTH, AND) \
    INTEGER_KERNEL(lor_u##bits, uint##bits##_t, TRUTH, OR) \
    INTEGER_KERNEL(lxor_u##bits, uint##bits##_t, TRUTH, XOR) \
    INTEGER_KERNEL(band_u##bits, uint##bits##_t, SAME, AND) \
    INTEGER_KERNEL(bor_u##bits, uint##bits##_t, SAME, OR) \
    INTEGER_KERNEL(bxor_u##bits, uint##bits##_t, SAME, XOR)

#define FLOAT_KERNELS(type, Stored, Total, read_for_mean) \
    KERNEL(sum_##type, Stored, Total, Stored, READ_##type, ADD, WRITE_##type) \
    KERNEL(prod_##type, Stored, Total, Stored, READ_##type, MULTIPLY, WRITE_##type) \
    KERNEL(min_##type, Stored, Total, Stored, READ_##type, FLOAT_LESSER, WRITE_##type) \
    KERNEL(max_##type, Stored, Total, Stored, READ_##type, FLOAT_GREATER, WRITE_##type) \
    KERNEL(avg_##type, Stored, Total, Stored, read_for_mean, ADD, MEAN_##type)

#define SHORT_FLOAT_KERNELS(type) \
    FLOAT_KERNELS(type, uint16_t, float, SCALE_##type) \
    KERNEL(widen_##type, uint16_t, float, float, SCALE_##type, ADD, WRITE_f32) \
    KERNEL(narrow_##type, float, float, uint16_t, SAME, ADD, MEAN_##type)

/* Macros that make types cannot put them in parentheses, and only a NaN differs from itself. */
/* NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression) */
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
SHORT_FLOAT_KERNELS(f16)
SHORT_FLOAT_KERNELS(bf16)
FLOAT_KERNELS(f32, float, float, SAME)
FLOAT_KERNELS(f64, double, double, SAME)
KERNEL(shares_f32, float, float, float, SHARE_f32, ADD, WRITE_f32)
KERNEL(shares_f64, double, double, double, SHARE_f64, ADD, WRITE_f64)
/* NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression) */

#define BITWISE_OPS(bits) [OP_BAND] = band_u##bits, [OP_BOR] = bor_u##bits, [OP_BXOR] = bxor_u##bits
#define INTEGER_OPS(sign, bits) \
    [OP_SUM] = sum_u##bits, [OP_PROD] = prod_u##bits, [OP_MIN] = min_##sign##bits, \
    [OP_MAX] = max_##sign##bits, [OP_LAND] = land_u##bits, [OP_LOR] = lor_u##bits, [OP_LXOR] = lxor_u##bits, \
    BITWISE_OPS(bits)
#define FLOAT_OPS(type) \
    [OP_SUM] = sum_##type, [OP_PROD] = prod_##type, [OP_MIN] = min_##type, [OP_MAX] = max_##type, \
    [OP_AVG] = avg_##type
#define BOOL_OPS \
    [OP_LOR] = lor_u8, [OP_BOR] = lor_u8, [OP_SUM] = lor_u8, [OP_MAX] = lor_u8, [OP_LAND] = land_u8, \
    [OP_BAND] = land_u8, [OP_PROD] = land_u8, [OP_MIN] = land_u8, [OP_LXOR] = lxor_u8, [OP_BXOR] = lxor_u8

const struct kernel_set KERNEL_SET = {
    .name = KERNEL_SET_NAME,
    .whole[TYPE_BYTE] = {BITWISE_OPS(8)},
    .whole[TYPE_INT8] = {INTEGER_OPS(i, 8)},
    .whole[TYPE_UINT8] = {INTEGER_OPS(u, 8)},
    .whole[TYPE_INT16] = {INTEGER_OPS(i, 16)},
    .whole[TYPE_UINT16] = {INTEGER_OPS(u, 16)},
    .whole[TYPE_INT32] = {INTEGER_OPS(i, 32)},
    .whole[TYPE_UINT32] = {INTEGER_OPS(u, 32)},
    .whole[TYPE_INT64] = {INTEGER_OPS(i, 64)},
    .whole[TYPE_UINT64] = {INTEGER_OPS(u, 64)},
    .whole[TYPE_FLOAT16] = {FLOAT_OPS(f16)},
    .whole[TYPE_BFLOAT16] = {FLOAT_OPS(bf16)},
    .whole[TYPE_FLOAT32] = {FLOAT_OPS(f32)},
    .whole[TYPE_FLOAT64] = {FLOAT_OPS(f64)},
    .whole[TYPE_BOOL] = {BOOL_OPS},
    .shares = {[TYPE_FLOAT32] = shares_f32, [TYPE_FLOAT64] = shares_f64},
    .widen = {[TYPE_FLOAT16] = widen_f16, [TYPE_BFLOAT16] = widen_bf16},
    .narrow = {[TYPE_FLOAT16] = narrow_f16, [TYPE_BFLOAT16] = narrow_bf16},
};
