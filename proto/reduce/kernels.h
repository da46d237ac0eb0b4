/* The kernels' one source. Each variant defines KERNEL_SET, KERNEL_SET_NAME and BLOCK_BYTES, includes
 * this, and is compiled for its own instruction set. */
#pragma once

#include "proto/reduce/elements.h"
#include "proto/reduce/reduce.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* A block is four vectors. The pragma keeps the loop whole until it has been vectorised. */
#define EACH(i, count) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < (count); (i)++)

/* A kernel holds a block of totals in registers while it visits every source, so each input is read once
 * and the output written once. The tail runs the same code on blocks of one element. */
#define KERNEL(name, In, Total, Out, read, combine, write) \
    INLINE void name##_block(const struct reduction *how UNUSED, void *out, const void *const *sources, \
                             size_t source_count, size_t at, size_t count) \
    { \
        Total totals[BLOCK_BYTES / sizeof(Total)], next[BLOCK_BYTES / sizeof(Total)]; \
        read(totals, ((const In *)sources[0] + at), count); \
        for (size_t source = 1; source < source_count; source++) { \
            read(next, ((const In *)sources[source] + at), count); \
            EACH(i, count) \
                totals[i] = (Total)combine(totals[i], next[i]); \
        } \
        write(((Out *)out + at), totals, count); \
    } \
    static void name(const struct reduction *reduction, void *out, const void *const *sources, \
                     size_t source_count, size_t count) \
    { \
        const struct reduction how = *reduction; \
        const size_t block = BLOCK_BYTES / sizeof(Total), tail = count % block; \
        for (size_t at = 0; at < count - tail; at += block) \
            name##_block(&how, out, sources, source_count, at, block); \
        for (size_t at = count - tail; at < count; at++) \
            name##_block(&how, out, sources, source_count, at, 1); \
    }

/* Ways to combine two elements. The 1U keeps a product of short integers unsigned. */
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) (1U * (a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))

/* Ways to read or write a block. */
#define MAP(to, from, count, function) \
    EACH(i, count) \
    (to)[i] = function((from)[i])
#define PLAIN(to, from, count) MAP(to, from, count, )
#define TRUTH(to, from, count) MAP(to, from, count, !!)
#define WRITE_f32(to, from, count) MAP(to, from, count, f32_one_nan)
#define WRITE_f64(to, from, count) MAP(to, from, count, f64_one_nan)

INLINE void READ_bf16(float *to, const u16 *from, size_t count)
{
    MAP(to, from, count, bf16_widen);
}

INLINE void WRITE_bf16(u16 *to, const float *from, size_t count)
{
    EACH(i, count)
        to[i] = bf16_narrow(f32_one_nan(from[i]));
}

/* Compilers do not find the F16C instructions by themselves. */
INLINE void READ_f16(float *to, const u16 *from, size_t count)
{
#ifdef __F16C__
    if (count % 8 == 0) {
        EACH(i, count / 8)
            _mm256_storeu_ps(to + 8 * i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + 8 * i))));
        return;
    }
#endif
    MAP(to, from, count, f16_widen);
}

INLINE void WRITE_f16(u16 *to, float *from, size_t count)
{
    WRITE_f32(from, from, count);
#ifdef __F16C__
    if (count % 8 == 0) {
        EACH(i, count / 8)
            _mm_storeu_si128((void *)(to + 8 * i), _mm256_cvtps_ph(_mm256_loadu_ps(from + 8 * i), 0));
        return;
    }
#endif
    MAP(to, from, count, f16_narrow);
}

/* The same for AVG, whose kernels have `how` in scope. */
#define SCALED(read, to, from, count) \
    read(to, from, count); \
    EACH(i, count) \
    (to)[i] *= how->scale
#define DIVIDED(write, to, from, count) \
    EACH(i, count) \
        (from)[i] /= (__typeof__(*(from)))how->divisor; \
    write(to, from, count)
#define SCALE_f16(...) SCALED(READ_f16, __VA_ARGS__)
#define SCALE_bf16(...) SCALED(READ_bf16, __VA_ARGS__)
#define MEAN_f16(...) DIVIDED(WRITE_f16, __VA_ARGS__)
#define MEAN_bf16(...) DIVIDED(WRITE_bf16, __VA_ARGS__)
#define MEAN_f32(...) DIVIDED(WRITE_f32, __VA_ARGS__)
#define MEAN_f64(...) DIVIDED(WRITE_f64, __VA_ARGS__)

/* Signed integers share the unsigned kernels, which wrap, for all but MIN and MAX. */
#define INTEGER_KERNELS(bits) \
    KERNEL(sum_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, ADD, PLAIN) \
    KERNEL(prod_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, MULTIPLY, PLAIN) \
    KERNEL(min_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, MIN, PLAIN) \
    KERNEL(max_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, MAX, PLAIN) \
    KERNEL(min_i##bits, i##bits, int##bits##_t, i##bits, PLAIN, MIN, PLAIN) \
    KERNEL(max_i##bits, i##bits, int##bits##_t, i##bits, PLAIN, MAX, PLAIN) \
    KERNEL(land_u##bits, u##bits, uint##bits##_t, u##bits, TRUTH, AND, PLAIN) \
    KERNEL(lor_u##bits, u##bits, uint##bits##_t, u##bits, TRUTH, OR, PLAIN) \
    KERNEL(lxor_u##bits, u##bits, uint##bits##_t, u##bits, TRUTH, XOR, PLAIN) \
    KERNEL(band_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, AND, PLAIN) \
    KERNEL(bor_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, OR, PLAIN) \
    KERNEL(bxor_u##bits, u##bits, uint##bits##_t, u##bits, PLAIN, XOR, PLAIN)

#define FLOAT_KERNELS(type, Stored, Total, arithmetic, read, read_for_mean) \
    KERNEL(sum_##type, Stored, Total, Stored, read, ADD, WRITE_##type) \
    KERNEL(prod_##type, Stored, Total, Stored, read, MULTIPLY, WRITE_##type) \
    KERNEL(min_##type, Stored, Total, Stored, read, arithmetic##_min, WRITE_##type) \
    KERNEL(max_##type, Stored, Total, Stored, read, arithmetic##_max, WRITE_##type) \
    KERNEL(avg_##type, Stored, Total, Stored, read_for_mean, ADD, MEAN_##type)

#define SHORT_FLOAT_KERNELS(type) \
    FLOAT_KERNELS(type, u16, float, f32, READ_##type, SCALE_##type) \
    KERNEL(widen_##type, u16, float, f32, SCALE_##type, ADD, WRITE_f32) \
    KERNEL(narrow_##type, f32, float, u16, PLAIN, ADD, MEAN_##type)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
SHORT_FLOAT_KERNELS(f16)
SHORT_FLOAT_KERNELS(bf16)
FLOAT_KERNELS(f32, f32, float, f32, PLAIN, PLAIN)
FLOAT_KERNELS(f64, f64, double, f64, PLAIN, PLAIN)

#define BITWISE_OPS(bits) [OP_BAND] = band_u##bits, [OP_BOR] = bor_u##bits, [OP_BXOR] = bxor_u##bits
#define INTEGER_OPS(sign, bits) \
    [OP_SUM] = sum_u##bits, [OP_PROD] = prod_u##bits, [OP_MIN] = min_##sign##bits, \
    [OP_MAX] = max_##sign##bits, [OP_LAND] = land_u##bits, [OP_LOR] = lor_u##bits, [OP_LXOR] = lxor_u##bits, \
    BITWISE_OPS(bits)
#define FLOAT_OPS(type) \
    [OP_SUM] = sum_##type, [OP_PROD] = prod_##type, [OP_MIN] = min_##type, [OP_MAX] = max_##type, \
    [OP_AVG] = avg_##type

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
    .widen = {[TYPE_FLOAT16] = widen_f16, [TYPE_BFLOAT16] = widen_bf16},
    .narrow = {[TYPE_FLOAT16] = narrow_f16, [TYPE_BFLOAT16] = narrow_bf16},
};
