/* A reference model of the types and ops, computed on integers. */
#include "client/bench/arithmetic.h"

#include <string.h>

#define DEFINE_STORE(name, element_type, expression) \
    static void store_##name(void *element, int64_t value) \
    { \
        const element_type converted = (element_type)(expression); \
        memcpy(element, &converted, sizeof(converted)); \
    }

#define DEFINE_COMBINE(name, expression) \
    static int64_t combine_##name(int64_t left, int64_t right) \
    { \
        return (expression); \
    }

static uint32_t float32_bits(int64_t value)
{
    const union {
        float number;
        uint32_t bits;
    } converted = {.number = (float)value};
    return converted.bits;
}

/* Exact values need no rounding, only a narrower exponent. */
static uint32_t float16_bits(int64_t value)
{
    const uint32_t sign = value < 0 ? 0x8000 : 0;
    return value ? sign | ((float32_bits(llabs(value)) >> 13) - ((127 - 15) << 10)) : 0;
}

DEFINE_STORE(8, uint8_t, value)
DEFINE_STORE(16, uint16_t, value)
DEFINE_STORE(32, uint32_t, value)
DEFINE_STORE(64, uint64_t, value)
DEFINE_STORE(float16, uint16_t, float16_bits(value))
DEFINE_STORE(bfloat16, uint16_t, float32_bits(value) >> 16)
DEFINE_STORE(float32, float, value)
DEFINE_STORE(float64, double, value)

const struct type all_types[] = {
    {"byte", COLLD_BYTE, KIND_BITS, 1, 8, store_8, NULL},
    {"int8", COLLD_INT8, KIND_SIGNED, 1, 7, store_8, NULL},
    {"uint8", COLLD_UINT8, KIND_UNSIGNED, 1, 8, store_8, NULL},
    {"int16", COLLD_INT16, KIND_SIGNED, 2, 15, store_16, NULL},
    {"uint16", COLLD_UINT16, KIND_UNSIGNED, 2, 16, store_16, NULL},
    {"int32", COLLD_INT32, KIND_SIGNED, 4, 31, store_32, NULL},
    {"uint32", COLLD_UINT32, KIND_UNSIGNED, 4, 32, store_32, NULL},
    {"int64", COLLD_INT64, KIND_SIGNED, 8, 62, store_64, NULL},
    {"uint64", COLLD_UINT64, KIND_UNSIGNED, 8, 62, store_64, NULL},
    {"float16", COLLD_FLOAT16, KIND_FLOAT, 2, 11, store_float16, "half"},
    {"bfloat16", COLLD_BFLOAT16, KIND_FLOAT, 2, 8, store_bfloat16, NULL},
    {"float32", COLLD_FLOAT32, KIND_FLOAT, 4, 24, store_float32, "float"},
    {"float64", COLLD_FLOAT64, KIND_FLOAT, 8, 53, store_float64, "double"},
    {0},
};

/* The state for generating one rank's input for one element. Inputs from every rank could overflow the
 * type, or nearly always give the same result. For such ops only the first few places get a random value,
 * and the rest get the identity. */
struct draw {
    const struct type *type;
    uint64_t random;
    int64_t rank, ranks;
    int64_t place; /* the rank, rotated from one element to the next */
    int64_t largest; /* the largest magnitude that the type holds exactly */
    int64_t identity;
};

/* Never zero, which would hide a missing addend and could make a product -0. */
static int64_t draw_up_to(const struct draw *draw, int64_t largest)
{
    const int64_t magnitude = 1 + (int64_t)(draw->random >> 1) % largest;
    const bool negative = draw->type->kind & (KIND_SIGNED | KIND_FLOAT) && draw->random & 1;
    return negative ? -magnitude : magnitude;
}

static int64_t draw_any(const struct draw *draw)
{
    return draw_up_to(draw, draw->largest);
}

static int64_t draw_part_of(const struct draw *draw, int64_t total)
{
    const int64_t parts = MIN(draw->ranks, total);
    return draw->place < parts ? draw_up_to(draw, total / parts) : draw->identity;
}

static int64_t draw_addend(const struct draw *draw)
{
    return draw_part_of(draw, draw->largest);
}

static int64_t draw_divisible(const struct draw *draw)
{
    return draw->ranks * draw_part_of(draw, draw->largest / draw->ranks);
}

static int64_t draw_factor(const struct draw *draw)
{
    return draw->place < draw->type->digits / 2 ? draw_up_to(draw, 3) : draw->identity;
}

/* The value 2 distinguishes a logical op from a bitwise one. Rank 0 avoids it, since MPI returns a single
 * input unchanged, as in a scan. */
static int64_t draw_truth(const struct draw *draw)
{
    return draw->place < 2 ? (int64_t)(draw->random % (draw->rank > 0 ? 3 : 2)) : draw->identity;
}

static int64_t draw_mask(const struct draw *draw)
{
    return draw->place < 3 ? draw_any(draw) : draw->identity;
}

DEFINE_COMBINE(sum, (left + right))
DEFINE_COMBINE(prod, (left * right))
DEFINE_COMBINE(min, MIN(left, right))
DEFINE_COMBINE(max, MAX(left, right))
DEFINE_COMBINE(land, (left && right))
DEFINE_COMBINE(lor, (left || right))
DEFINE_COMBINE(lxor, (!left != !right))
DEFINE_COMBINE(band, (left & right))
DEFINE_COMBINE(bor, (left | right))
DEFINE_COMBINE(bxor, (left ^ right))

enum {
    INTEGERS = KIND_UNSIGNED | KIND_SIGNED,
    NUMBERS = INTEGERS | KIND_FLOAT,
    MASKS = INTEGERS | KIND_BITS,
};

const struct op all_ops[] = {
    {"sum", COLLD_SUM, NUMBERS, 0, combine_sum, draw_addend, false},
    {"prod", COLLD_PROD, NUMBERS, 1, combine_prod, draw_factor, false},
    {"min", COLLD_MIN, NUMBERS, INT64_MAX, combine_min, draw_any, false},
    {"max", COLLD_MAX, NUMBERS, INT64_MIN, combine_max, draw_any, false},
    {"avg", COLLD_AVG, KIND_FLOAT, 0, combine_sum, draw_divisible, true},
    {"land", COLLD_LAND, INTEGERS, 1, combine_land, draw_truth, false},
    {"lor", COLLD_LOR, INTEGERS, 0, combine_lor, draw_truth, false},
    {"lxor", COLLD_LXOR, INTEGERS, 0, combine_lxor, draw_truth, false},
    {"band", COLLD_BAND, MASKS, -1, combine_band, draw_mask, false},
    {"bor", COLLD_BOR, MASKS, 0, combine_bor, draw_mask, false},
    {"bxor", COLLD_BXOR, MASKS, 0, combine_bxor, draw_any, false},
    {0},
};

const struct op op_none = {
    .name = "none", .kinds = NUMBERS | MASKS, .combine = combine_sum, .draw = draw_any};

/* Multiplying by 2^64 / phi carries low bits upwards, and the shift brings them back. */
static uint64_t scramble(uint64_t bits)
{
    for (int round = 0; round < 2; round++) {
        bits = (bits + 1) * UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 32;
    }
    return bits;
}

int64_t op_input(const struct op *op, const struct type *type, int rank, int ranks, uint64_t element)
{
    return op->draw(&(struct draw){
        .type = type,
        .random = scramble(element * ranks + rank),
        .rank = rank,
        .ranks = ranks,
        .place = (int64_t)((element + rank) % ranks),
        .largest = (INT64_C(1) << type->digits) - 1,
        .identity = op->identity,
    });
}
