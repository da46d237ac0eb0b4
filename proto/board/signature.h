/* What a rank asks of a call, which must be the same on every rank. */
#pragma once

#include <string.h>

#include "proto/board/collective.h"
#include "proto/reduce/types.h"

#define CALL_BYTES_MAX (1024 * GIB)

/* Why a rank's own arguments are unusable. */
enum fault {
    FAULT_NONE,
    FAULT_COLLECTIVE,
    FAULT_TYPE, /* `count` holds the number that was passed */
    FAULT_OP, /* likewise */
    FAULT_OP_FOR_TYPE,
    FAULT_ROOT,
    FAULT_COUNT,
    FAULT_NULL_INPUT,
    FAULT_NULL_OUTPUT,
    FAULT_IN_PLACE,
    FAULT_INPUT_OVERRUN,
    FAULT_OUTPUT_OVERRUN,
    FAULT_OVERLAP,
    FAULT_RESOURCES,
};

/* Fields that a collective does not have are zero. */
struct signature {
    uint64_t count;
    int32_t root;
    uint8_t collective, type, op, fault;
};

/* Accepts any values, and marks the first that is wrong as the fault. */
struct signature signature_make(unsigned collective, uint64_t count, int type, int op, int root,
                                uint32_t group_size);

/* The same check, for a signature that was read from memory that others can write. */
static inline struct signature signature_checked(struct signature read, uint32_t group_size)
{
    return read.fault
               ? read
               : signature_make(read.collective, read.count, read.type, read.op, read.root, group_size);
}

static inline bool signature_equal(const struct signature *a, const struct signature *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

/* Of one rank's input or output. The signature must have no fault. */
static inline size_t signature_bytes(const struct signature *signature)
{
    return signature->count * types[signature->type].size;
}

static inline bool signature_takes_input(const struct signature *signature, uint32_t rank)
{
    return signature->count &&
           (signature->collective != COLLECTIVE_BCAST || rank == (uint32_t)signature->root);
}

static inline bool signature_gives_output(const struct signature *signature, uint32_t rank)
{
    return signature->count &&
           (signature->collective != COLLECTIVE_BCAST || rank != (uint32_t)signature->root);
}
