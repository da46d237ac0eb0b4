/* Builds and validates a call's signature. */
#include "proto/shm/signature.h"

static bool count_fits(const struct signature *signature, uint32_t group_size)
{
    if (signature->collective == COLLECTIVE_BARRIER && signature_is_custom(signature))
        return true;
    if (signature_info(signature)->varied || !collective_has_data(signature->collective))
        return signature->count == 0;
    return signature->count <= CALL_BYTES_MAX && signature_bytes(signature) <= CALL_BYTES_MAX &&
           signature_bytes(signature) * signature_most_blocks(signature, group_size) <= CALL_BYTES_MAX;
}

static bool is_custom_op(unsigned carrier, int op)
{
    return (carrier == COLLECTIVE_BARRIER || carrier == COLLECTIVE_ALLGATHER) && op > OP_CUSTOM &&
           op < OP_CUSTOM + COLLECTIVE_COUNT && collectives[op - OP_CUSTOM].reduces;
}

struct signature signature_make(unsigned collective, uint64_t count, int type, int op, int root,
                                uint32_t group_size)
{
    if (collective >= COLLECTIVE_COUNT)
        return (struct signature){.fault = FAULT_COLLECTIVE};
    if (type < 0 || type >= TYPE_COUNT)
        return (struct signature){.collective = collective, .fault = FAULT_TYPE, .count = type};
    if ((op < 0 || op >= OP_COUNT) && !is_custom_op(collective, op))
        return (struct signature){.collective = collective, .fault = FAULT_OP, .count = op};

    if (root && !collective_takes_root(op > OP_CUSTOM ? (unsigned)op - OP_CUSTOM : collective))
        root = 0;

    struct signature signature = {count, root, collective, type, op, FAULT_NONE};
    if (collectives[collective].reduces && !type_has_op(type, op))
        signature.fault = FAULT_OP_FOR_TYPE;
    else if (root < 0 || (uint32_t)root >= group_size)
        signature.fault = FAULT_ROOT;
    else if (!count_fits(&signature, group_size))
        signature.fault = FAULT_COUNT;
    return signature;
}
