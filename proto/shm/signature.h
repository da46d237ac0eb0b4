/* A call's signature: the arguments that must be the same on every rank. */
#pragma once

#include <string.h>

#include "proto/reduce/types.h"
#include "proto/shm/collective.h"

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
    FAULT_INPUT_IN_PLACE,
    FAULT_OUTPUT_IN_PLACE,
    FAULT_INPUT_OVERRUN, /* `count` is how far it reaches */
    FAULT_OUTPUT_OVERRUN,
    FAULT_OVERLAP,
    FAULT_RESOURCES,
    FAULT_NULL_INPUT_COUNTS,
    FAULT_NULL_OUTPUT_COUNTS,
    FAULT_OFFSET,
    FAULT_BLOCKS_OVERLAP,
    FAULT_PAIR, /* `count` is what this rank sends the other sample, whose `count` is what that expects */
    FAULT_FORFEIT,
    FAULT_GPU,
};

/* Fields that a collective does not have are zero. `count` is of one block. */
struct signature {
    uint64_t count;
    int32_t root;
    uint8_t collective, type, op, fault;
};

/* Builds a signature from unchecked values. The first invalid one sets `fault`. The root becomes 0 if the
 * collective has none. */
struct signature signature_make(unsigned collective, uint64_t count, int type, int op, int root,
                                uint32_t group_size);

/* Validates a signature that was copied from memory that other processes can write. */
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

/* A split opens with an allgather that has this op, so that it matches no allgather of the user's. */
#define OP_OF_SPLIT OP_MAXLOC

/* A reduction that the caller computes itself travels as an allgather of its bytes, or as a barrier if it
 * only needs checking. That call's op is OP_CUSTOM plus the reduction's enum collective, and its count and
 * root are the reduction's. A barrier's type is a sequence number. */
#define OP_CUSTOM 0x80

static inline bool signature_is_custom(const struct signature *signature)
{
    return signature->op >= OP_CUSTOM;
}

/* Returns the signature as users know it. A custom reduction has the op OP_CUSTOM, and counts bytes. */
static inline struct signature signature_shown(struct signature signature)
{
    if (signature.op <= OP_CUSTOM)
        return signature;
    return (struct signature){signature.count, signature.root, signature.op - OP_CUSTOM,
                              TYPE_BYTE,       OP_CUSTOM,      signature.fault};
}

/* Returns the call's name for messages. Accepts an unchecked signature. */
static inline const char *signature_name(const struct signature *signature)
{
    const bool splits = signature->collective == COLLECTIVE_ALLGATHER && signature->op == OP_OF_SPLIT;
    if (signature->fault == FAULT_FORFEIT)
        return "forfeit";
    return splits ? "split" : collective_name(signature_shown(*signature).collective);
}

/* Returns the name of the op of a signature from signature_shown. */
static inline const char *signature_op_name(const struct signature *signature)
{
    return signature_is_custom(signature) ? "custom" : op_name(signature->op);
}

/* Returns the collective's table entry. This and the functions below need a signature with no fault. */
static inline const struct collective_info *signature_info(const struct signature *signature)
{
    return &collectives[signature->collective];
}

/* Returns the bytes in one block. */
static inline size_t signature_bytes(const struct signature *signature)
{
    return signature->collective == COLLECTIVE_BARRIER ? 0 : signature->count * types[signature->type].size;
}

/* Returns true if a rank has this buffer, even if it is empty. */
static inline bool signature_involves(const struct signature *signature, enum side side, uint32_t rank)
{
    const enum who who = signature_info(signature)->sides[side].who;
    return who == WHO_ALL || who == (rank == (uint32_t)signature->root ? WHO_ROOT : WHO_BUT_ROOT);
}

/* How many blocks the largest buffer has. */
static inline uint32_t signature_most_blocks(const struct signature *signature, uint32_t group_size)
{
    return signature_info(signature)->family >= FAMILY_GATHER ? group_size : 1;
}
