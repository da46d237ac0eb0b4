/* The arithmetic of colld, written plainly and sharing no code with it. */
#include "tests/harness/reference.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef unsigned __int128 bits128;

#define NUMBER(name, kind, size) [COLLD_##name] = {FORM_##kind, size, 1, {{COLLD_##name, 0}}}
#define TWO(name, kind, first, First, second, Second) \
    [COLLD_##name] = {FORM_##kind, \
                      sizeof(struct { \
                          First a; \
                          Second b; \
                      }), \
                      2, \
                      {{COLLD_##first, 0}, \
                       {COLLD_##second, offsetof( \
                                            struct { \
                                                First a; \
                                                Second b; \
                                            }, \
                                            b)}}}

const struct form forms[TYPES] = {
    NUMBER(BYTE, BITS, 1),
    NUMBER(BOOL, BOOL, 1),
    NUMBER(INT8, SIGNED, 1),
    NUMBER(UINT8, UNSIGNED, 1),
    NUMBER(INT16, SIGNED, 2),
    NUMBER(UINT16, UNSIGNED, 2),
    NUMBER(INT32, SIGNED, 4),
    NUMBER(UINT32, UNSIGNED, 4),
    NUMBER(INT64, SIGNED, 8),
    NUMBER(UINT64, UNSIGNED, 8),
    NUMBER(INT128, SIGNED, 16),
    NUMBER(UINT128, UNSIGNED, 16),
    NUMBER(FLOAT16, FLOAT, 2),
    NUMBER(BFLOAT16, FLOAT, 2),
    NUMBER(FLOAT32, FLOAT, 4),
    NUMBER(FLOAT64, FLOAT, 8),
    NUMBER(LONG_DOUBLE, FLOAT, sizeof(long double)),
    TWO(COMPLEX64, COMPLEX, FLOAT32, float, FLOAT32, float),
    TWO(COMPLEX128, COMPLEX, FLOAT64, double, FLOAT64, double),
    TWO(COMPLEX_LONG_DOUBLE, COMPLEX, LONG_DOUBLE, long double, LONG_DOUBLE, long double),
    TWO(INT16_INT, PAIR, INT16, int16_t, INT32, int),
    TWO(INT32_INT, PAIR, INT32, int32_t, INT32, int),
    TWO(INT64_INT, PAIR, INT64, int64_t, INT32, int),
    TWO(FLOAT32_INT, PAIR, FLOAT32, float, INT32, int),
    TWO(FLOAT64_INT, PAIR, FLOAT64, double, INT32, int),
    TWO(LONG_DOUBLE_INT, PAIR, LONG_DOUBLE, long double, INT32, int),
    TWO(FLOAT32_PAIR, PAIR, FLOAT32, float, FLOAT32, float),
    TWO(FLOAT64_PAIR, PAIR, FLOAT64, double, FLOAT64, double),
};

size_t reference_size(colld_type type)
{
    return forms[type].size;
}

bool reference_has_op(colld_type type, colld_op op)
{
    switch (forms[type].kind) {
    case FORM_BITS:
        return op >= COLLD_BAND && op <= COLLD_BXOR;
    case FORM_FLOAT:
        return op <= COLLD_AVG;
    case FORM_COMPLEX:
        return op == COLLD_SUM || op == COLLD_PROD || op == COLLD_AVG;
    case FORM_PAIR:
        return op >= COLLD_MINLOC;
    default:
        return op <= COLLD_BXOR && op != COLLD_AVG;
    }
}

uint64_t random_next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    const uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
    return mixed ^ mixed >> 29;
}

/* With the sign extended. */
static bits128 load_bits(colld_type type, const void *number)
{
    const size_t unused = 8 * (sizeof(bits128) - forms[type].size);
    bits128 bits = 0;
    memcpy(&bits, number, forms[type].size);
    return forms[type].kind == FORM_SIGNED ? (bits128)((__int128)(bits << unused) >> unused) : bits;
}

struct format {
    int fraction, bias; /* the number of fraction bits, and the exponent's bias */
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

union number {
    bits128 bits;
    float float32;
    double float64;
    long double longest;
};

void reference_store_part(colld_type type, void *element, size_t part, long double value)
{
    const colld_type own = forms[type].parts[part].type;
    const long double clean = isnan(value) ? NAN : value;
    union number number = {0};

    if (forms[own].kind != FORM_FLOAT)
        number.bits = (bits128)(__int128)value;
    else if (own == COLLD_LONG_DOUBLE)
        memcpy(&number, &clean, LDBL_MANT_DIG == 64 ? 10 : sizeof(clean));
    else if (own == COLLD_FLOAT64)
        number.float64 = (double)clean;
    else if (own == COLLD_FLOAT32)
        number.float32 = (float)clean;
    else
        number.bits = encode_short(format_of(own), (double)value);
    memcpy((char *)element + forms[type].parts[part].offset, &number, forms[own].size);
}

long double reference_load_part(colld_type type, const void *element, size_t part)
{
    const colld_type own = forms[type].parts[part].type;
    const union number number = {load_bits(own, (const char *)element + forms[type].parts[part].offset)};

    if (forms[own].kind != FORM_FLOAT)
        return forms[own].kind == FORM_SIGNED ? (long double)(__int128)number.bits : (long double)number.bits;
    if (own == COLLD_LONG_DOUBLE)
        return number.longest;
    if (own == COLLD_FLOAT64)
        return number.float64;
    return own == COLLD_FLOAT32 ? number.float32 : decode_short(format_of(own), (uint64_t)number.bits);
}

void reference_store(colld_type type, void *array, size_t index, long double value)
{
    reference_store_part(type, (char *)array + index * forms[type].size, 0, value);
}

long double reference_load(colld_type type, const void *array, size_t index)
{
    return reference_load_part(type, (const char *)array + index * forms[type].size, 0);
}

/* One element of each source. */
struct column {
    colld_type type;
    colld_op op;
    bool before;
    const void *const *sources;
    size_t count, offset;
};

static const void *element_of(const struct column *column, size_t source)
{
    return (const char *)column->sources[source] + column->offset;
}

static long double part_of(const struct column *column, size_t source, size_t part)
{
    return reference_load_part(column->type, element_of(column, source), part);
}

static void reduce_bools(const struct column *column, uint8_t *out)
{
    const colld_op op = column->op;
    size_t trues = 0;
    for (size_t source = 0; source < column->count; source++)
        trues += load_bits(column->type, element_of(column, source)) != 0;

    if (op == COLLD_LXOR || op == COLLD_BXOR)
        *out = trues % 2;
    else if (op == COLLD_LAND || op == COLLD_BAND || op == COLLD_PROD || op == COLLD_MIN)
        *out = trues == column->count;
    else
        *out = trues > 0;
}

static void reduce_integers(const struct column *column, uint8_t *out)
{
    bits128 a = load_bits(column->type, element_of(column, 0));
    for (size_t source = 1; source < column->count; source++) {
        const bits128 b = load_bits(column->type, element_of(column, source));
        const bool less = forms[column->type].kind == FORM_SIGNED ? (__int128)a < (__int128)b : a < b;
        const bits128 results[OPS] = {
            [COLLD_SUM] = a + b,        [COLLD_PROD] = a * b, [COLLD_MIN] = less ? a : b,
            [COLLD_MAX] = less ? b : a, [COLLD_BAND] = a & b, [COLLD_BOR] = a | b,
            [COLLD_BXOR] = a ^ b,
        };
        a = results[column->op];
    }
    memcpy(out, &a, forms[column->type].size);
}

/* Rounded once, to the precision in which the column's numbers are worked on. */
#define WORK(column, a, operator, b) \
    (forms[(column)->type].parts[0].type == COLLD_LONG_DOUBLE ? (a) operator(b) \
     : forms[(column)->type].parts[0].type == COLLD_FLOAT64   ? (double)(a) operator(double)(b) \
                                                              : (float)(a) \
                                                              operator(float)(b))

static long double combine_floats(const struct column *column, long double a, long double b)
{
    if (isnan(a) || isnan(b))
        return NAN;
    if (column->op == COLLD_SUM || column->op == COLLD_AVG)
        return WORK(column, a, +, b);
    if (column->op == COLLD_PROD)
        return WORK(column, a, *, b);
    const bool less = a < b || (a == b && signbit(a));
    return less == (column->op == COLLD_MIN) ? a : b;
}

static long double reduce_floats(const struct column *column, size_t part)
{
    const double count = column->op == COLLD_AVG ? (double)column->count : 1;
    double first = column->before ? count : 1; /* what each input is divided by */
    if (forms[column->type].size == 2)
        first = exp2(ceil(log2(count)));

    long double total = WORK(column, part_of(column, 0, part), /, first);
    for (size_t source = 1; source < column->count; source++)
        total = combine_floats(column, total, WORK(column, part_of(column, source, part), /, first));
    return WORK(column, total, /, count / first);
}

static void multiply_complex(const struct column *column, uint8_t *out)
{
    long double a = part_of(column, 0, 0), b = part_of(column, 0, 1);
    for (size_t source = 1; source < column->count; source++) {
        const long double c = part_of(column, source, 0), d = part_of(column, source, 1);
        const long double ac = WORK(column, a, *, c), bd = WORK(column, b, *, d);
        const long double ad = WORK(column, a, *, d), bc = WORK(column, b, *, c);
        a = WORK(column, ac, -, bd);
        b = WORK(column, ad, +, bc);
    }
    reference_store_part(column->type, out, 0, a);
    reference_store_part(column->type, out, 1, b);
}

/* The pair whose keys are least wins. Zeros of either sign tie until nothing else tells two pairs apart. */
static bool pair_wins(const struct column *column, size_t challenger, size_t holder)
{
    long double keys[2][6];
    for (size_t i = 0; i < 2; i++) {
        const long double index = part_of(column, i ? holder : challenger, 1);
        const long double value = part_of(column, i ? holder : challenger, 0);
        const int sense = column->op == COLLD_MINLOC ? 1 : -1;
        keys[i][0] = !isnan(value);
        keys[i][1] = isnan(value) ? 0 : sense * value;
        keys[i][2] = isnan(index) != 0;
        keys[i][3] = isnan(index) ? 0 : index;
        keys[i][4] = isnan(index) ? 0 : copysignl(1, index);
        keys[i][5] = sense * copysignl(1, value);
    }
    size_t key = 0;
    while (key < 5 && keys[0][key] == keys[1][key])
        key++;
    return keys[0][key] < keys[1][key];
}

static void locate(const struct column *column, uint8_t *out)
{
    size_t best = 0;
    for (size_t source = 1; source < column->count; source++)
        best = pair_wins(column, source, best) ? source : best;
    for (size_t part = 0; part < 2; part++)
        reference_store_part(column->type, out, part, part_of(column, best, part));
}

static void reduce_columns(struct column column, size_t count, uint8_t *out)
{
    const struct form *form = &forms[column.type];
    memset(out, 0, count * form->size);

    for (; column.offset < count * form->size; column.offset += form->size, out += form->size) {
        if (form->kind == FORM_BOOL || (column.op >= COLLD_LAND && column.op <= COLLD_LXOR))
            reduce_bools(&column, out);
        else if (form->kind < FORM_FLOAT)
            reduce_integers(&column, out);
        else if (form->kind == FORM_PAIR)
            locate(&column, out);
        else if (form->kind == FORM_COMPLEX && column.op == COLLD_PROD)
            multiply_complex(&column, out);
        else
            for (size_t part = 0; part < form->part_count; part++)
                reference_store_part(column.type, out, part, reduce_floats(&column, part));
    }
}

void reference_reduce(colld_type type, colld_op op, const void *const *sources, size_t source_count,
                      size_t count, void *out)
{
    reduce_columns((struct column){type, op, false, sources, source_count, 0}, count, out);
}

void reference_average_before(colld_type type, const void *const *sources, size_t source_count, size_t count,
                              void *out)
{
    reduce_columns((struct column){type, COLLD_AVG, true, sources, source_count, 0}, count, out);
}
