/* Every predefined op on every predefined type that MPI allows it. Numbers are stored little-endian. */
#include "behaviours.h"

#include <complex.h>

#define COUNT 37
#define ELEMENT_BYTES_MAX 32
#define NAMED(handle) #handle, handle

enum kind {
    SIGNED = 1,
    UNSIGNED = 2,
    FORTRAN = 4,
    REAL = 8,
    COMPLEX = 16,
    LOGICAL = 32,
    BYTE = 64
};
#define C_INTEGERS (SIGNED | UNSIGNED)
#define INTEGERS (C_INTEGERS | FORTRAN)

struct type {
    const char *name;
    MPI_Datatype handle;
    enum kind kind;
};

struct op {
    const char *name;
    MPI_Op handle;
    int kinds;
};

static const struct type types[] = {
    {NAMED(MPI_SIGNED_CHAR), SIGNED},
    {NAMED(MPI_SHORT), SIGNED},
    {NAMED(MPI_INT), SIGNED},
    {NAMED(MPI_LONG), SIGNED},
    {NAMED(MPI_LONG_LONG), SIGNED},
    {NAMED(MPI_INT8_T), SIGNED},
    {NAMED(MPI_INT16_T), SIGNED},
    {NAMED(MPI_INT32_T), SIGNED},
    {NAMED(MPI_INT64_T), SIGNED},
    {NAMED(MPI_UNSIGNED_CHAR), UNSIGNED},
    {NAMED(MPI_UNSIGNED_SHORT), UNSIGNED},
    {NAMED(MPI_UNSIGNED), UNSIGNED},
    {NAMED(MPI_UNSIGNED_LONG), UNSIGNED},
    {NAMED(MPI_UNSIGNED_LONG_LONG), UNSIGNED},
    {NAMED(MPI_UINT8_T), UNSIGNED},
    {NAMED(MPI_UINT16_T), UNSIGNED},
    {NAMED(MPI_UINT32_T), UNSIGNED},
    {NAMED(MPI_UINT64_T), UNSIGNED},
    {NAMED(MPI_AINT), FORTRAN},
    {NAMED(MPI_OFFSET), FORTRAN},
    {NAMED(MPI_COUNT), FORTRAN},
    {NAMED(MPI_INTEGER), FORTRAN},
    {NAMED(MPI_INTEGER1), FORTRAN},
    {NAMED(MPI_INTEGER2), FORTRAN},
    {NAMED(MPI_INTEGER4), FORTRAN},
    {NAMED(MPI_INTEGER8), FORTRAN},
    {NAMED(MPI_FLOAT), REAL},
    {NAMED(MPI_DOUBLE), REAL},
    {NAMED(MPI_LONG_DOUBLE), REAL},
    {NAMED(MPI_REAL), REAL},
    {NAMED(MPI_DOUBLE_PRECISION), REAL},
    {NAMED(MPI_REAL4), REAL},
    {NAMED(MPI_REAL8), REAL},
    {NAMED(MPI_C_FLOAT_COMPLEX), COMPLEX},
    {NAMED(MPI_C_DOUBLE_COMPLEX), COMPLEX},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), COMPLEX},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), COMPLEX},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), COMPLEX},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), COMPLEX},
    {NAMED(MPI_COMPLEX), COMPLEX},
    {NAMED(MPI_DOUBLE_COMPLEX), COMPLEX},
    {NAMED(MPI_COMPLEX8), COMPLEX},
    {NAMED(MPI_COMPLEX16), COMPLEX},
    {NAMED(MPI_C_BOOL), LOGICAL},
    {NAMED(MPI_CXX_BOOL), LOGICAL},
    {NAMED(MPI_LOGICAL), LOGICAL},
    {NAMED(MPI_BYTE), BYTE},
};

static const struct op ops[] = {
    {NAMED(MPI_SUM), INTEGERS | REAL | COMPLEX}, {NAMED(MPI_PROD), INTEGERS | REAL | COMPLEX},
    {NAMED(MPI_MIN), INTEGERS | REAL},           {NAMED(MPI_MAX), INTEGERS | REAL},
    {NAMED(MPI_LAND), C_INTEGERS | LOGICAL},     {NAMED(MPI_LOR), C_INTEGERS | LOGICAL},
    {NAMED(MPI_LXOR), C_INTEGERS | LOGICAL},     {NAMED(MPI_BAND), INTEGERS | BYTE},
    {NAMED(MPI_BOR), INTEGERS | BYTE},           {NAMED(MPI_BXOR), INTEGERS | BYTE},
};

static void store_real(void *place, int bytes, long double value)
{
    if (bytes == sizeof(float))
        *(float *)place = (float)value;
    else if (bytes == sizeof(double))
        *(double *)place = (double)value;
    else
        *(long double *)place = value;
}

static long double load_real(const void *place, int bytes)
{
    if (bytes == sizeof(float))
        return *(const float *)place;
    return bytes == sizeof(double) ? *(const double *)place : *(const long double *)place;
}

static uint64_t noise(int rank, int index)
{
    return scramble((uint64_t)index * RANKS_MAX + (uint64_t)rank);
}

/* Small and whole, so that every result is exact. */
static long double complex float_input(enum kind kind, int rank, int index)
{
    const int real = (int)(noise(rank, index) % 15) - 7, imaginary = (int)(noise(rank, index) % 7) - 3;
    return real + (kind == COMPLEX ? imaginary : 0) * (long double complex)I;
}

static long double complex combine_floats(MPI_Op op, long double complex a, long double complex b)
{
    if (op == MPI_SUM)
        return a + b;
    if (op == MPI_PROD)
        return a * b;
    return (creall(a) < creall(b)) == (op == MPI_MIN) ? a : b;
}

/* Unsigned numbers take their whole range, and signed ones stay clear of overflow. */
static uint64_t integer_input(enum kind kind, int bytes, int rank, int index)
{
    const uint64_t bits = noise(rank, index);
    if (kind == LOGICAL)
        return bits % 2;
    if (kind == SIGNED || kind == FORTRAN)
        return bits % 7 - 3;
    return bits % 4 ? bits * 0x101 >> (64 - 8 * bytes) : 0;
}

static uint64_t combine_integers(MPI_Op op, enum kind kind, uint64_t a, uint64_t b)
{
    const bool less = kind == UNSIGNED ? a < b : (int64_t)a < (int64_t)b;
    const uint64_t results[LENGTH(ops)] = {
        a + b, a * b, less ? a : b, less ? b : a, a && b, a || b, !a != !b, a & b, a | b, a ^ b,
    };
    int i = 0;
    while (ops[i].handle != op)
        i++;
    return results[i];
}

static void write_element(char *place, enum kind kind, int bytes, int index)
{
    const long double complex number = float_input(kind, world_rank, index);
    if (kind == REAL) {
        store_real(place, bytes, creall(number));
    } else if (kind == COMPLEX) {
        store_real(place, bytes / 2, creall(number));
        store_real(place + bytes / 2, bytes / 2, cimagl(number));
    } else {
        memcpy(place, &(uint64_t){integer_input(kind, bytes, world_rank, index)}, (size_t)bytes);
    }
}

static void check_element(const char *place, enum kind kind, int bytes, MPI_Op op, int index)
{
    if (kind == REAL || kind == COMPLEX) {
        const int part = kind == REAL ? bytes : bytes / 2;
        long double complex expected = float_input(kind, 0, index);
        for (int rank = 1; rank < world_size; rank++)
            expected = combine_floats(op, expected, float_input(kind, rank, index));
        CHECK(load_real(place, part) == creall(expected));
        CHECK(kind == REAL || load_real(place + part, part) == cimagl(expected));
    } else {
        uint64_t expected = integer_input(kind, bytes, 0, index);
        for (int rank = 1; rank < world_size; rank++)
            expected = combine_integers(op, kind, expected, integer_input(kind, bytes, rank, index));
        CHECK(memcmp(place, &expected, (size_t)bytes) == 0);
    }
}

static void check_reduction(const struct type *type, const struct op *op)
{
    _Alignas(long double) char src[COUNT * ELEMENT_BYTES_MAX] = {0}, dst[sizeof(src)] = {0};
    int bytes;
    MPI_Type_size(type->handle, &bytes);
    snprintf(context, sizeof(context), "%s of %s", op->name, type->name);

    for (int i = 0; i < COUNT; i++)
        write_element(src + (ptrdiff_t)i * bytes, type->kind, bytes, i);
    OFFLOAD(MPI_Allreduce(src, dst, COUNT, type->handle, op->handle, MPI_COMM_WORLD));
    for (int i = 0; i < COUNT; i++)
        check_element(dst + (ptrdiff_t)i * bytes, type->kind, bytes, op->handle, i);
}

void every_reduction(void)
{
    for (int type = 0; type < LENGTH(types); type++)
        for (int op = 0; op < LENGTH(ops); op++)
            if (ops[op].kinds & types[type].kind)
                check_reduction(&types[type], &ops[op]);
}
