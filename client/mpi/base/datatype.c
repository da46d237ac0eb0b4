/* Finds the size and layout of MPI datatypes, and the colld type that each is reduced as. */
#include "client/mpi/base/datatype.h"

#include <limits.h>

#include "proto/reduce/types.h"

/* Below this size, packing the data is faster than checking whether its type is dense. */
#define DENSITY_CHECK_BYTES_MIN (8 * (MPI_Count)KIB)

enum kind {
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_REAL,
    KIND_COMPLEX,
    KIND_SIGNED_PAIR,
    KIND_REAL_PAIR,
};

/* Fortran's sizes depend on how MPI was built, so a type is known by its kind and size. A real of 16 bytes is
 * left to MPI, since it may have either of two formats. */
static int type_of_size(enum kind kind, MPI_Count size)
{
    static const struct {
        enum kind kind;
        colld_type type;
    } candidates[] = {
        {KIND_SIGNED, COLLD_INT8},
        {KIND_SIGNED, COLLD_INT16},
        {KIND_SIGNED, COLLD_INT32},
        {KIND_SIGNED, COLLD_INT64},
        {KIND_SIGNED, COLLD_INT128},
        {KIND_UNSIGNED, COLLD_UINT8},
        {KIND_UNSIGNED, COLLD_UINT16},
        {KIND_UNSIGNED, COLLD_UINT32},
        {KIND_UNSIGNED, COLLD_UINT64},
        {KIND_REAL, COLLD_FLOAT32},
        {KIND_REAL, COLLD_FLOAT64},
        {KIND_COMPLEX, COLLD_COMPLEX64},
        {KIND_COMPLEX, COLLD_COMPLEX128},
        {KIND_SIGNED_PAIR, COLLD_INT32_INT},
        {KIND_REAL_PAIR, COLLD_FLOAT32_PAIR},
        {KIND_REAL_PAIR, COLLD_FLOAT64_PAIR},
    };
    for (size_t i = 0; i < LENGTH(candidates); i++)
        if (candidates[i].kind == kind && types[candidates[i].type].size == size)
            return (int)candidates[i].type;
    return -1;
}

/* A hash table of the predefined types, with linear probing. An empty entry has size 0. */
static struct datatype known[256];

static struct datatype *entry_of(MPI_Datatype handle)
{
    uint8_t index = (uint8_t)((uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    while (known[index].size && known[index].handle != handle)
        index++;
    return &known[index];
}

/* MPI raises an invalid type's error on MPI_COMM_WORLD, where the program expects it on the call's
 * communicator. So the shim does not ask about what is plainly no type. In MPICH's ABI, four bits of a handle
 * give the kind of object, and the top two are 0 in a null handle. */
static bool is_type(MPI_Datatype handle)
{
#ifdef OPEN_MPI
    return handle && handle != MPI_DATATYPE_NULL;
#else
    return (handle & 0x3c000000) == MPI_DATATYPE_NULL && (unsigned)handle >> 30;
#endif
}

static int measure(MPI_Datatype handle, struct datatype *type)
{
    MPI_Count lower;
    *type = (struct datatype){.handle = handle, .reduced_as = -1};
    const int code = PMPI_Type_size_x(handle, &type->size);
    return code == MPI_SUCCESS ? PMPI_Type_get_extent_x(handle, &lower, &type->extent) : code;
}

/* An MPI without Fortran has null handles for Fortran's types. */
static struct datatype *learn(MPI_Datatype handle, int reduced_as)
{
    struct datatype *type = entry_of(handle);
    if (handle != MPI_DATATYPE_NULL)
        measure(handle, type);
    type->is_dense = type->size == type->extent;
    type->reduced_as = reduced_as;
    return type;
}

static void learn_kind(enum kind kind, const MPI_Datatype *handles, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct datatype *type = learn(handles[i], -1);
        type->reduced_as = type_of_size(kind, type->size);
    }
}

#define LEARN_KIND(kind, ...) \
    learn_kind(kind, (const MPI_Datatype[]){__VA_ARGS__}, LENGTH(((const MPI_Datatype[]){__VA_ARGS__})))

void datatypes_init(void)
{
    LEARN_KIND(KIND_SIGNED, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
               MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER,
               MPI_LOGICAL);
    LEARN_KIND(KIND_UNSIGNED, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
               MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T);
    LEARN_KIND(CHAR_MIN < 0 ? KIND_SIGNED : KIND_UNSIGNED, MPI_CHAR);
    LEARN_KIND(KIND_REAL, MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION);
    LEARN_KIND(KIND_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
               MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX);
    LEARN_KIND(KIND_SIGNED_PAIR, MPI_2INT, MPI_2INTEGER);
    LEARN_KIND(KIND_REAL_PAIR, MPI_2REAL, MPI_2DOUBLE_PRECISION);
#ifdef MPI_REAL8
    LEARN_KIND(KIND_SIGNED, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
    LEARN_KIND(KIND_REAL, MPI_REAL4, MPI_REAL8);
    LEARN_KIND(KIND_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
#endif

    learn(MPI_BYTE, COLLD_BYTE);
    learn(MPI_C_BOOL, COLLD_BOOL);
    learn(MPI_CXX_BOOL, COLLD_BOOL);
    learn(MPI_LONG_DOUBLE, COLLD_LONG_DOUBLE);
    learn(MPI_C_LONG_DOUBLE_COMPLEX, COLLD_COMPLEX_LONG_DOUBLE);
    learn(MPI_CXX_LONG_DOUBLE_COMPLEX, COLLD_COMPLEX_LONG_DOUBLE);
    learn(MPI_SHORT_INT, COLLD_INT16_INT);
    learn(MPI_LONG_INT, COLLD_INT64_INT);
    learn(MPI_FLOAT_INT, COLLD_FLOAT32_INT);
    learn(MPI_DOUBLE_INT, COLLD_FLOAT64_INT);
    learn(MPI_LONG_DOUBLE_INT, COLLD_LONG_DOUBLE_INT);
    learn(MPI_PACKED, -1);
    learn(MPI_CHARACTER, -1);
    learn(MPI_WCHAR, -1);
}

/* Returns MPI_UNDEFINED for a type built with large counts, since MPI_Type_get_contents refuses those. */
static int combiner_of(MPI_Datatype handle)
{
    int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large_counts = 0, parts;
    PMPI_Type_get_envelope_c(handle, &integers, &addresses, &large_counts, &parts, &combiner);
    return large_counts ? MPI_UNDEFINED : combiner;
#else
    int integers, addresses, parts;
    PMPI_Type_get_envelope(handle, &integers, &addresses, &parts, &combiner);
    return combiner;
#endif
}

static bool is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

/* A type without gaps may still reorder its data. So this accepts only types that repeat a dense type. */
static bool is_dense(MPI_Datatype handle) /* NOLINT(misc-no-recursion) */
{
    const int combiner = combiner_of(handle);
    int numbers[3];
    MPI_Datatype inner;
    struct datatype type;

    if (is_predefined(combiner))
        return measure(handle, &type) == MPI_SUCCESS && type.size == type.extent;
    if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS &&
        combiner != MPI_COMBINER_VECTOR)
        return false;

    /* Open MPI requires the array sizes to be exact. */
    const int count = combiner == MPI_COMBINER_VECTOR ? 3 : combiner == MPI_COMBINER_CONTIGUOUS;
    if (PMPI_Type_get_contents(handle, count, 0, 1, numbers, &(MPI_Aint){0}, &inner) != MPI_SUCCESS)
        return false;
    const bool dense = (count < 3 || numbers[0] == 1 || numbers[1] == numbers[2]) && is_dense(inner);
    if (!is_predefined(combiner_of(inner)))
        PMPI_Type_free(&inner);
    return dense;
}

int datatype_describe(MPI_Datatype handle, MPI_Count count, struct datatype *type)
{
    const struct datatype *entry = entry_of(handle);
    if (entry->size) {
        *type = *entry;
        return MPI_SUCCESS;
    }

    const int code = is_type(handle) ? measure(handle, type) : MPI_ERR_TYPE;
    type->is_dense = code == MPI_SUCCESS && type->size == type->extent &&
                     type->size > DENSITY_CHECK_BYTES_MIN / count && is_dense(handle);
    return code;
}

/* Returns the named type that equals a type from MPI_Type_create_f90_*, or an empty table entry. */
static const struct datatype *named_equivalent(MPI_Datatype handle)
{
    const int combiner = is_type(handle) ? combiner_of(handle) : MPI_UNDEFINED;
    const enum kind kind = combiner == MPI_COMBINER_F90_INTEGER ? KIND_SIGNED
                           : combiner == MPI_COMBINER_F90_REAL  ? KIND_REAL
                                                                : KIND_COMPLEX;
    struct datatype type;

    if (combiner != MPI_COMBINER_NAMED && is_predefined(combiner) && measure(handle, &type) == MPI_SUCCESS)
        for (const struct datatype *twin = known; twin < known + LENGTH(known); twin++)
            if (twin->size && twin->reduced_as == type_of_size(kind, type.size))
                return twin;
    return entry_of(handle);
}

const struct datatype *datatype_element(MPI_Datatype handle)
{
    const struct datatype *element = entry_of(handle);
    if (!element->size)
        element = named_equivalent(handle);
    return element->size && element->reduced_as >= 0 ? element : NULL;
}

MPI_Count datatype_size(MPI_Datatype handle)
{
    MPI_Count size = entry_of(handle)->size;
    if (!size && is_type(handle))
        PMPI_Type_size_x(handle, &size);
    return size;
}

static bool is_derived(MPI_Datatype handle)
{
    return is_type(handle) && !entry_of(handle)->size && !is_predefined(combiner_of(handle));
}

/* Not by MPI_Type_dup, which would run the program's attribute callbacks. */
int datatype_hold(MPI_Datatype handle, MPI_Datatype *held)
{
    *held = handle;
    return is_derived(handle) ? PMPI_Type_contiguous(1, handle, held) ?: PMPI_Type_commit(held) : MPI_SUCCESS;
}

void datatype_release(MPI_Datatype held)
{
    if (is_derived(held))
        PMPI_Type_free(&held);
}

const struct datatype *datatype_sole_element(MPI_Datatype handle) /* NOLINT(misc-no-recursion) */
{
    int integer_count, address_count, part_count, combiner;
    if (!is_derived(handle)) {
        const struct datatype *element = datatype_element(handle);
        return element && element->is_dense ? element : NULL;
    }
    if (combiner_of(handle) == MPI_UNDEFINED)
        return NULL;

    PMPI_Type_get_envelope(handle, &integer_count, &address_count, &part_count, &combiner);
    CLEANUP(free) int *integers = calloc((size_t)integer_count + 1, sizeof(*integers));
    CLEANUP(free) MPI_Aint *addresses = calloc((size_t)address_count + 1, sizeof(*addresses));
    CLEANUP(free) MPI_Datatype *parts = calloc((size_t)part_count + 1, sizeof(MPI_Datatype));
    if (!integers || !addresses || !parts ||
        PMPI_Type_get_contents(handle, integer_count, address_count, part_count, integers, addresses,
                               parts) != MPI_SUCCESS)
        return NULL;

    const struct datatype *sole = NULL;
    for (int i = 0; i < part_count; i++) {
        const struct datatype *element = datatype_sole_element(parts[i]);
        sole = !i || element == sole ? element : NULL;
        datatype_release(parts[i]);
    }
    return sole;
}
