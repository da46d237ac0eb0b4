/* The arithmetic of colld, written plainly and sharing no code with it. */
#include "tests/harness/reference.h"

#include <math.h>
#include <string.h>

size_t reference_size(colld_type type)
{
    static const size_t sizes[TYPES] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return sizes[type];
}

static bool is_float(colld_type type)
{
    return type >= COLLD_FLOAT16;
}

bool reference_has_op(colld_type type, colld_op op)
{
    if (is_float(type))
        return op <= COLLD_AVG;
    return op <= COLLD_BXOR && op != COLLD_AVG && (type != COLLD_BYTE || op >= COLLD_BAND);
}

uint64_t random_next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    const uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 29;
}

static uint64_t load_bits(colld_type type, const void *array, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + index * reference_size(type), reference_size(type));
    return bits;
}

static void store_bits(colld_type type, void *array, size_t index, uint64_t bits)
{
    memcpy((char *)array + index * reference_size(type), &bits, reference_size(type));
}

struct format {
    int fraction, bias; /* bits of the one, and the other of the exponent */
};

static struct format format_of(colld_type type)
{
    return type == COLLD_FLOAT16 ? (struct format){10, 15} : (struct format){7, 127};
}

static double decode_short(struct format format, uint64_t bits)
{
    const int exponent = (int)((bits & 0x7fff) >> format.fraction), one = 1 << format.fraction;
    const int fraction = (int)bits % one;
    double value = ldexp(one + fraction, exponent - format.bias - format.fraction);
    if (exponent == 0)
        value = ldexp(fraction, 1 - format.bias - format.fraction);
    if (exponent == 2 * format.bias + 1)
        value = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -value : value;
}

static uint64_t encode_short(struct format format, double value)
{
    const uint64_t infinity = (uint64_t)(2 * format.bias + 1) << format.fraction;
    const uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value))
        return infinity | 1U << (format.fraction - 1);
    if (isinf(value))
        return sign | infinity;

    const int exponent = (int)fmax(logb(value), 1 - format.bias);
    const uint64_t steps = (uint64_t)nearbyint(ldexp(fabs(value), format.fraction - exponent));
    const uint64_t bits = ((uint64_t)(exponent + format.bias - 1) << format.fraction) + steps;
    return sign | (bits < infinity ? bits : infinity);
}

void reference_store(colld_type type, void *array, size_t index, double value)
{
    const double wide = isnan(value) ? NAN : value;
    const float narrow = (float)wide;

    if (!is_float(type))
        store_bits(type, array, index, (uint64_t)(int64_t)value);
    else if (type == COLLD_FLOAT64)
        store_bits(type, array, index, load_bits(type, &wide, 0));
    else if (type == COLLD_FLOAT32)
        store_bits(type, array, index, load_bits(type, &narrow, 0));
    else
        store_bits(type, array, index, encode_short(format_of(type), value));
}

double reference_load(colld_type type, const void *array, size_t index)
{
    const union {
        uint64_t bits;
        double wide;
        float narrow;
    } element = {load_bits(type, array, index)};

    if (!is_float(type))
        return (double)element.bits;
    if (type == COLLD_FLOAT64)
        return element.wide;
    return type == COLLD_FLOAT32 ? element.narrow : decode_short(format_of(type), element.bits);
}

static uint64_t combine_integers(colld_type type, colld_op op, uint64_t a, uint64_t b)
{
    const bool is_signed =
        type == COLLD_INT8 || type == COLLD_INT16 || type == COLLD_INT32 || type == COLLD_INT64;
    const uint64_t flip = is_signed ? (uint64_t)1 << (8 * reference_size(type) - 1) : 0;
    const bool less = (a ^ flip) < (b ^ flip);
    const uint64_t results[OPS] = {
        [COLLD_SUM] = a + b,   [COLLD_PROD] = a * b, [COLLD_MIN] = less ? a : b, [COLLD_MAX] = less ? b : a,
        [COLLD_LAND] = a && b, [COLLD_LOR] = a || b, [COLLD_LXOR] = !a != !b,    [COLLD_BAND] = a & b,
        [COLLD_BOR] = a | b,   [COLLD_BXOR] = a ^ b,
    };
    return results[op];
}

static double combine_floats(colld_op op, double a, double b)
{
    if (op == COLLD_SUM || op == COLLD_AVG)
        return a + b;
    if (op == COLLD_PROD)
        return a * b;
    if (isnan(a) || isnan(b))
        return NAN;
    const bool less = a < b || (a == b && signbit(a));
    return less == (op == COLLD_MIN) ? a : b;
}

/* A double holds the exact sum or product of two floats closely enough to round to the right float. */
static double rounded(colld_type type, double value)
{
    return type == COLLD_FLOAT64 ? value : (float)value;
}

static double reduce_floats(colld_type type, colld_op op, const void *const *sources, size_t count,
                            size_t index)
{
    const bool short_mean = op == COLLD_AVG && reference_size(type) == 2;
    const double scale = short_mean ? exp2(-ceil(log2((double)count))) : 1;

    double total = reference_load(type, sources[0], index) * scale;
    for (size_t source = 1; source < count; source++)
        total =
            rounded(type, combine_floats(op, total, reference_load(type, sources[source], index) * scale));
    return op == COLLD_AVG ? rounded(type, total / ((double)count * scale)) : total;
}

void reference_reduce(colld_type type, colld_op op, const void *const *sources, size_t source_count,
                      size_t count, void *out)
{
    for (size_t index = 0; index < count; index++) {
        if (is_float(type)) {
            reference_store(type, out, index, reduce_floats(type, op, sources, source_count, index));
            continue;
        }
        uint64_t total = load_bits(type, sources[0], index);
        if (op >= COLLD_LAND && op <= COLLD_LXOR)
            total = total != 0;
        for (size_t source = 1; source < source_count; source++)
            total = combine_integers(type, op, total, load_bits(type, sources[source], index));
        store_bits(type, out, index, total);
    }
}
