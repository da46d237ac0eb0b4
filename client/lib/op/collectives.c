/* The collectives of colld.h. */
#include "client/lib/op/persistent.h"
#include "client/lib/op/submit.h"

_Static_assert((int)COLLD_FLOAT64_PAIR + 1 == TYPE_COUNT && (int)COLLD_MAXLOC + 1 == OP_COUNT,
               "the shared segment's types and ops are the public ones");

#define SPREAD(...) __VA_ARGS__

/* Defines colld_NAME and colld_prepare_NAME, from their own parameters and the arguments that those make. */
#define COLLECTIVE(name, parameters, ...) \
    colld_status colld_##name(SPREAD parameters, colld_request **request) \
    { \
        return submit(group, &(struct user_args){__VA_ARGS__}, __builtin_return_address(0), request); \
    } \
    colld_status colld_prepare_##name(SPREAD parameters, colld_plan **plan) \
    { \
        return plan_new(group, &(struct user_args){__VA_ARGS__}, plan); \
    }

/* clang-format off */
COLLECTIVE(barrier, (colld_group *group), .collective = COLLECTIVE_BARRIER)
COLLECTIVE(fanin, (colld_group *group, int root), COLLECTIVE_FANIN, .root = root)
COLLECTIVE(fanout, (colld_group *group, int root), COLLECTIVE_FANOUT, .root = root)

COLLECTIVE(bcast, (colld_group *group, void *buffer, size_t count, colld_type type, int root),
           COLLECTIVE_BCAST, .buffers = {buffer, buffer}, count, .type = type, .root = root)

COLLECTIVE(allreduce, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, colld_op op),
           COLLECTIVE_ALLREDUCE, .buffers = {src, dst}, count, .type = type, .op = op)

COLLECTIVE(reduce, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, colld_op op,
                    int root),
           COLLECTIVE_REDUCE, .buffers = {src, dst}, count, .type = type, .op = op, .root = root)

COLLECTIVE(scan, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, colld_op op),
           COLLECTIVE_SCAN, .buffers = {src, dst}, count, .type = type, .op = op)

COLLECTIVE(exscan, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, colld_op op),
           COLLECTIVE_EXSCAN, .buffers = {src, dst}, count, .type = type, .op = op)

COLLECTIVE(reduce_scatter, (colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                            colld_op op),
           COLLECTIVE_REDUCE_SCATTER, .buffers = {src, dst}, count, .type = type, .op = op)

COLLECTIVE(reduce_scatterv, (colld_group *group, const void *src, void *dst, const size_t *counts,
                             colld_type type, colld_op op),
           COLLECTIVE_REDUCE_SCATTERV, .buffers = {src, dst}, .counts = {counts, counts}, .type = type, .op = op)

COLLECTIVE(allgather, (colld_group *group, const void *src, void *dst, size_t count, colld_type type),
           COLLECTIVE_ALLGATHER, .buffers = {src, dst}, count, .type = type)

COLLECTIVE(allgatherv, (colld_group *group, const void *src, size_t count, void *dst, const size_t *counts,
                        const size_t *offsets, colld_type type),
           COLLECTIVE_ALLGATHERV, .buffers = {src, dst}, count, {NULL, counts}, {NULL, offsets}, .type = type)

COLLECTIVE(gather, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, int root),
           COLLECTIVE_GATHER, .buffers = {src, dst}, count, .type = type, .root = root)

COLLECTIVE(gatherv, (colld_group *group, const void *src, size_t count, void *dst, const size_t *counts,
                     const size_t *offsets, colld_type type, int root),
           COLLECTIVE_GATHERV, .buffers = {src, dst}, count, {NULL, counts}, {NULL, offsets},
           .type = type, .root = root)

COLLECTIVE(scatter, (colld_group *group, const void *src, void *dst, size_t count, colld_type type, int root),
           COLLECTIVE_SCATTER, .buffers = {src, dst}, count, .type = type, .root = root)

COLLECTIVE(scatterv, (colld_group *group, const void *src, const size_t *counts, const size_t *offsets,
                      void *dst, size_t count, colld_type type, int root),
           COLLECTIVE_SCATTERV, .buffers = {src, dst}, count, {counts, NULL}, {offsets, NULL},
           .type = type, .root = root)

COLLECTIVE(alltoall, (colld_group *group, const void *src, void *dst, size_t count, colld_type type),
           COLLECTIVE_ALLTOALL, .buffers = {src, dst}, count, .type = type)

COLLECTIVE(alltoallv, (colld_group *group, const void *src, const size_t *src_counts, const size_t *src_offsets,
                       void *dst, const size_t *dst_counts, const size_t *dst_offsets, colld_type type),
           COLLECTIVE_ALLTOALLV, .buffers = {src, dst}, 0, {src_counts, dst_counts}, {src_offsets, dst_offsets},
           .type = type)
/* clang-format on */

colld_status colld_custom_reduction(colld_group *group, colld_reduction kind, const void *src, void *gathered,
                                    size_t bytes, int root, uint64_t sequence, colld_request **request)
{
    _Static_assert(COLLECTIVE_ALLREDUCE + COLLD_REDUCTION_REDUCE_SCATTERV == COLLECTIVE_REDUCE_SCATTERV,
                   "the reductions are in the same order");
    const struct user_args user_args = {
        .collective = gathered ? COLLECTIVE_ALLGATHER : COLLECTIVE_BARRIER,
        .type = gathered ? TYPE_BYTE : (int)(sequence % TYPE_COUNT),
        .op = (unsigned)kind <= COLLD_REDUCTION_REDUCE_SCATTERV ? OP_CUSTOM + COLLECTIVE_ALLREDUCE + (int)kind
                                                                : -1,
        .root = root,
        .buffers = {gathered ? src : NULL, gathered},
        .count = bytes,
    };
    return submit(group, &user_args, __builtin_return_address(0), request);
}

colld_status colld_external_reduction(colld_group *group, uint64_t sequence, colld_request **request)
{
    return colld_custom_reduction(group, COLLD_REDUCTION_ALLREDUCE, NULL, NULL, 0, 0, sequence, request);
}
