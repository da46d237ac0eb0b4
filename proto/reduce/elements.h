/* The arithmetic of single elements, written without branches so that loops over it vectorise. */
#pragma once

#include <string.h>

#include "proto/base/base.h"

#define INLINE static inline __attribute__((always_inline, unused))

/* Users' buffers need not be aligned, and hold whatever type the call says. */
#define LOOSE __attribute__((aligned(1), may_alias))
typedef int8_t LOOSE i8;
typedef uint8_t LOOSE u8;
typedef int16_t LOOSE i16;
typedef uint16_t LOOSE u16;
typedef int32_t LOOSE i32;
typedef uint32_t LOOSE u32;
typedef int64_t LOOSE i64;
typedef uint64_t LOOSE u64;
typedef float LOOSE f32;
typedef double LOOSE f64;

#define REINTERPRET(From, To, value) \
    ((union { \
        From from; \
        To to; \
    }){value}) \
        .to

/* When neither is less, they are equal, or zeros of either sign, or one is NaN. Or-ing their bits gives
 * the right minimum in each case. */
#define FLOAT_ARITHMETIC(name, Float, Bits, quiet_nan) \
    INLINE Float name##_min(Float a, Float b) \
    { \
        const Bits left = b < a ? 0 : REINTERPRET(Float, Bits, a); \
        const Bits right = a < b ? 0 : REINTERPRET(Float, Bits, b); \
        return REINTERPRET(Bits, Float, left | right); \
    } \
    INLINE Float name##_max(Float a, Float b) \
    { \
        return -name##_min(-a, -b); \
    } \
    INLINE Float name##_one_nan(Float value) \
    { \
        return __builtin_isnan(value) ? (quiet_nan) : value; \
    }

FLOAT_ARITHMETIC(f32, float, uint32_t, __builtin_nanf(""))
FLOAT_ARITHMETIC(f64, double, uint64_t, __builtin_nan(""))

INLINE float bf16_widen(uint16_t value)
{
    return REINTERPRET(uint32_t, float, (uint32_t)value << 16);
}

/* Both narrowings round to nearest even, and expect the one NaN. */
INLINE uint16_t bf16_narrow(float value)
{
    const uint32_t bits = REINTERPRET(float, uint32_t, value);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

INLINE float f16_widen(uint16_t value)
{
    const uint32_t sign = (uint32_t)(value & 0x8000) << 16;
    const uint32_t shifted = (uint32_t)(value & 0x7fff) << 13;
    /* Multiplying moves the exponent's bias from 15 to 127, and normalises a subnormal. */
    const uint32_t finite = REINTERPRET(float, uint32_t, REINTERPRET(uint32_t, float, shifted) * 0x1p112F);
    const uint32_t special = shifted >= 0x0f800000 ? 0x7f800000 : 0;
    return REINTERPRET(uint32_t, float, sign | finite | special);
}

INLINE uint16_t f16_narrow(float value)
{
    const uint32_t bits = REINTERPRET(float, uint32_t, value);
    const uint32_t magnitude = bits & 0x7fffffff;
    /* A float's spacing just above 0.5 is that of the subnormal halves, so the addition rounds. */
    const uint32_t subnormal = REINTERPRET(float, uint32_t, __builtin_fabsf(value) + 0.5F) - 0x3f000000;
    const uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const uint32_t number = magnitude < 0x38800000 ? subnormal : MIN(normal, 0x7c00);
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : number));
}
