/* The element types and ops, and which go together. */
#include "proto/reduce/types.h"

enum {
    ARITHMETIC = 1 << OP_SUM | 1 << OP_PROD | 1 << OP_MIN | 1 << OP_MAX,
    LOGICAL = 1 << OP_LAND | 1 << OP_LOR | 1 << OP_LXOR,
    BITWISE = 1 << OP_BAND | 1 << OP_BOR | 1 << OP_BXOR,
    INTEGER = ARITHMETIC | LOGICAL | BITWISE, /* no AVG: it would be wrong if the sum wrapped */
    FLOATING = ARITHMETIC | 1 << OP_AVG,
    COMPLEX = 1 << OP_SUM | 1 << OP_PROD | 1 << OP_AVG,
    LOCATING = 1 << OP_MINLOC | 1 << OP_MAXLOC,
};

const struct type_info types[TYPE_COUNT] = {
    [TYPE_BYTE] = {"byte", 1, BITWISE},
    [TYPE_INT8] = {"int8", 1, INTEGER},
    [TYPE_UINT8] = {"uint8", 1, INTEGER},
    [TYPE_INT16] = {"int16", 2, INTEGER},
    [TYPE_UINT16] = {"uint16", 2, INTEGER},
    [TYPE_INT32] = {"int32", 4, INTEGER},
    [TYPE_UINT32] = {"uint32", 4, INTEGER},
    [TYPE_INT64] = {"int64", 8, INTEGER},
    [TYPE_UINT64] = {"uint64", 8, INTEGER},
    [TYPE_FLOAT16] = {"float16", 2, FLOATING},
    [TYPE_BFLOAT16] = {"bfloat16", 2, FLOATING},
    [TYPE_FLOAT32] = {"float32", 4, FLOATING},
    [TYPE_FLOAT64] = {"float64", 8, FLOATING},
    [TYPE_BOOL] = {"bool", 1, INTEGER},
    [TYPE_INT128] = {"int128", 16, INTEGER},
    [TYPE_UINT128] = {"uint128", 16, INTEGER},
    [TYPE_LONG_DOUBLE] = {"long_double", 16, FLOATING},
    [TYPE_COMPLEX64] = {"complex64", 8, COMPLEX},
    [TYPE_COMPLEX128] = {"complex128", 16, COMPLEX},
    [TYPE_COMPLEX_LONG_DOUBLE] = {"complex_long_double", 32, COMPLEX},
    [TYPE_INT16_INT] = {"int16_int", 8, LOCATING},
    [TYPE_INT32_INT] = {"int32_int", 8, LOCATING},
    [TYPE_INT64_INT] = {"int64_int", 16, LOCATING},
    [TYPE_FLOAT32_INT] = {"float32_int", 8, LOCATING},
    [TYPE_FLOAT64_INT] = {"float64_int", 16, LOCATING},
    [TYPE_LONG_DOUBLE_INT] = {"long_double_int", 32, LOCATING},
    [TYPE_FLOAT32_PAIR] = {"float32_pair", 8, LOCATING},
    [TYPE_FLOAT64_PAIR] = {"float64_pair", 16, LOCATING},
};

static const char *const op_names[OP_COUNT] = {
    "SUM", "PROD", "MIN", "MAX", "AVG", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR", "MINLOC", "MAXLOC",
};

const char *type_name(unsigned type)
{
    return type < TYPE_COUNT ? types[type].name : "unknown";
}

const char *op_name(unsigned op)
{
    return op < OP_COUNT ? op_names[op] : "unknown";
}
