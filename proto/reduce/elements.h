/* The arithmetic of elements, on vectors of any length. A comparison of vectors gives a mask of all ones or
 * all zeros in each lane, so there are no branches. Inside a kernel, `totals`, `words` (of uint32_t) and
 * `outputs` name vector types of its length, and `how` is its reduction. */
#pragma once

#include "proto/base/base.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

/* Users' buffers need not be aligned, and hold whatever type the call says. */
#define VECTOR(Element, lanes) \
    Element __attribute__((vector_size((lanes) * sizeof(Element)), aligned(1), may_alias))
#define CONVERT(Type, x) __builtin_convertvector(x, Type)
#define BITS(x) ((__typeof__((x) < (x)))(x))
#define SELECT(mask, a, b) ((__typeof__(a))((BITS(a) & (mask)) | (BITS(b) & ~(mask))))

/* Operators. */
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))
#define LESSER(a, b) SELECT((a) < (b), a, b)
#define GREATER(a, b) SELECT((a) < (b), b, a)
/* When neither is less, they are equal, or zeros of either sign, or one is NaN. Or-ing their bits gives the
 * right minimum in each case. */
#define FLOAT_LESSER(a, b) ((totals)((BITS(a) & ~((b) < (a))) | (BITS(b) & ~((a) < (b)))))
#define FLOAT_GREATER(a, b) (-FLOAT_LESSER(-(a), -(b)))

/* READ converts inputs to the accumulator's type, and WRITE converts back. Every NaN is written with the
 * same bits. */
#define SAME(x) (x)
#define TRUTH(x) ((totals)((x) != 0) & 1)

#define READ_f32 SAME
#define READ_f64 SAME
#define ONE_NAN(x, nan) ((totals)(BITS(x) ^ ((BITS(x) ^ (nan)) & ((x) != (x)))))
#define WRITE_f32(x) ONE_NAN(x, 0x7fc00000)
#define WRITE_f64(x) ONE_NAN(x, 0x7ff8000000000000)

/* Both 16-bit floats round to nearest even. */
#define READ_bf16(x) ((totals)(CONVERT(words, x) << 16))
#define WRITE_bf16(x) \
    ({ \
        const words bits = (words)WRITE_f32(x); \
        CONVERT(outputs, (bits + 0x7fff + (bits >> 16 & 1)) >> 16); \
    })

#ifdef __F16C__
/* Copies between a vector and a whole register. The vector may fill only the first lane. */
#define RESIZE(Type, x, name) \
    ({ \
        const __auto_type name##_from = (x); \
        Type(name) = {0}; \
        __builtin_memcpy(&(name), &name##_from, MIN(sizeof(name), sizeof(name##_from))); \
        (name); \
    })
#if VECTOR_BYTES == 64
#define REGISTER __m512
#define HALF_REGISTER __m256i
#define F16C(conversion) _mm512_##conversion
#else
#define REGISTER __m256
#define HALF_REGISTER __m128i
#define F16C(conversion) _mm256_##conversion
#endif
#define READ_f16(x) RESIZE(totals, F16C(cvtph_ps)(RESIZE(HALF_REGISTER, x, halves)), floats)
#define WRITE_f16(x) \
    RESIZE(outputs, F16C(cvtps_ph)(RESIZE(REGISTER, WRITE_f32(x), floats), _MM_FROUND_TO_NEAREST_INT), halves)
#else
/* Multiplying moves the exponent's bias from 15 to 127, and normalises a subnormal. */
#define READ_f16(x) \
    ({ \
        const words bits = CONVERT(words, x), shifted = (bits & 0x7fff) << 13; \
        const words finite = (words)((totals)shifted * 0x1p112F); \
        (totals)((bits & 0x8000) << 16 | finite | ((words)(shifted >= 0x0f800000) & 0x7f800000)); \
    })
/* A float's spacing just above 0.5 is that of the subnormal halves, so adding 0.5 rounds to them. */
#define WRITE_f16(x) \
    ({ \
        const words bits = (words)WRITE_f32(x), magnitude = bits & 0x7fffffff; \
        const words subnormal = (words)((totals)magnitude + 0.5F) - 0x3f000000; \
        const words normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13; \
        const words finite = SELECT(magnitude < 0x38800000, subnormal, normal); \
        const words special = 0x7c00 | ((words)(magnitude > 0x7f800000) & 0x200); \
        CONVERT(outputs, (bits >> 16 & 0x8000) | SELECT(magnitude < 0x47800000, finite, special)); \
    })
#endif

/* The same for AVG. */
#define SCALE_f16(x) (READ_f16(x) * how.scale)
#define SCALE_bf16(x) (READ_bf16(x) * how.scale)
#define SHARE_f32(x) ((x) / (float)how.divisor)
#define SHARE_f64(x) ((x) / how.divisor)
#define MEAN_f16(x) WRITE_f16((x) / (float)how.divisor)
#define MEAN_bf16(x) WRITE_bf16((x) / (float)how.divisor)
#define MEAN_f32(x) WRITE_f32((x) / (float)how.divisor)
#define MEAN_f64(x) WRITE_f64((x) / how.divisor)
