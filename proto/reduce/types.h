/* The element types and ops, and which go together. The values are those of colld.h. */
#pragma once

#include "proto/base/base.h"

enum type {
    TYPE_BYTE,
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT16,
    TYPE_UINT16,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64,
    TYPE_FLOAT16,
    TYPE_BFLOAT16,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_BOOL,
    TYPE_INT128,
    TYPE_UINT128,
    TYPE_LONG_DOUBLE,
    TYPE_COMPLEX64,
    TYPE_COMPLEX128,
    TYPE_COMPLEX_LONG_DOUBLE,
    TYPE_INT16_INT,
    TYPE_INT32_INT,
    TYPE_INT64_INT,
    TYPE_FLOAT32_INT,
    TYPE_FLOAT64_INT,
    TYPE_LONG_DOUBLE_INT,
    TYPE_FLOAT32_PAIR,
    TYPE_FLOAT64_PAIR,
    TYPE_COUNT,
};

enum op {
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_AVG,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_COUNT,
};

struct type_info {
    const char *name;
    uint32_t size; /* a power of two, up to 32 */
    uint32_t ops; /* one bit for each op that the type has */
};

extern const struct type_info types[TYPE_COUNT];

/* Returns true if `op` is defined for `type`. */
static inline bool type_has_op(enum type type, enum op op)
{
    return types[type].ops >> op & 1;
}

/* Returns the type's name, or "unknown". Accepts any number, since it may come from another process. */
const char *type_name(unsigned type);

/* Returns the op's name, or "unknown". Accepts any number. */
const char *op_name(unsigned op);
