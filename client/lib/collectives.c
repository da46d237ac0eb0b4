/* The collectives of colld.h. */
#include "client/lib/post.h"

_Static_assert((int)COLLD_FLOAT64_PAIR + 1 == TYPE_COUNT && (int)COLLD_MAXLOC + 1 == OP_COUNT,
               "the board's types and ops are the public ones");

colld_status colld_barrier(colld_group *group, colld_request **request)
{
    return post(group, &(struct arguments){.collective = COLLECTIVE_BARRIER}, request);
}

colld_status colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                         colld_request **request)
{
    const struct arguments arguments = {
        .collective = COLLECTIVE_BCAST,
        .input = buffer,
        .output = buffer,
        .count = count,
        .type = (int)type,
        .root = root,
    };
    return post(group, &arguments, request);
}

colld_status colld_allreduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_op op, colld_request **request)
{
    const struct arguments arguments = {
        .collective = COLLECTIVE_ALLREDUCE,
        .input = src == COLLD_IN_PLACE ? dst : src,
        .output = dst,
        .count = count,
        .type = (int)type,
        .op = (int)op,
    };
    return post(group, &arguments, request);
}
