/* Any collective of colld.h as data. */
#include "tests/harness/calls.h"

/* clang-format off */
#define EVERYWHERE(src, dst) .at_root = {src, dst}, .elsewhere = {src, dst}

const struct function_info functions[FUNCTIONS] = {
    [BARRIER] = {"barrier", EVERYWHERE(NO_BLOCK, NO_BLOCK)},
    [FANIN] = {"fanin", EVERYWHERE(NO_BLOCK, NO_BLOCK)},
    [FANOUT] = {"fanout", EVERYWHERE(NO_BLOCK, NO_BLOCK)},
    [BCAST] = {"bcast", {ONE_BLOCK, ONE_BLOCK}, .elsewhere = {NO_BLOCK, ONE_BLOCK}},
    [ALLREDUCE] = {"allreduce", EVERYWHERE(ONE_BLOCK, ONE_BLOCK), .reduces = true},
    [REDUCE] = {"reduce", {ONE_BLOCK, ONE_BLOCK}, {ONE_BLOCK, NO_BLOCK}, .reduces = true},
    [SCAN] = {"scan", EVERYWHERE(ONE_BLOCK, ONE_BLOCK), .reduces = true},
    [EXSCAN] = {"exscan", EVERYWHERE(ONE_BLOCK, ONE_BLOCK), .reduces = true},
    [REDUCE_SCATTER] = {"reduce_scatter", EVERYWHERE(ALL_BLOCKS, ONE_BLOCK), .reduces = true},
    [REDUCE_SCATTERV] = {"reduce_scatterv", EVERYWHERE(ALL_BLOCKS, ONE_BLOCK), .reduces = true, .varies = true},
    [ALLGATHER] = {"allgather", EVERYWHERE(ONE_BLOCK, ALL_BLOCKS)},
    [ALLGATHERV] = {"allgatherv", EVERYWHERE(ONE_BLOCK, ALL_BLOCKS), .varies = true},
    [GATHER] = {"gather", {ONE_BLOCK, ALL_BLOCKS}, .elsewhere = {ONE_BLOCK, NO_BLOCK}},
    [GATHERV] = {"gatherv", {ONE_BLOCK, ALL_BLOCKS}, {ONE_BLOCK, NO_BLOCK}, .varies = true},
    [SCATTER] = {"scatter", {ALL_BLOCKS, ONE_BLOCK}, .elsewhere = {NO_BLOCK, ONE_BLOCK}},
    [SCATTERV] = {"scatterv", {ALL_BLOCKS, ONE_BLOCK}, {NO_BLOCK, ONE_BLOCK}, .varies = true},
    [ALLTOALL] = {"alltoall", EVERYWHERE(ALL_BLOCKS, ALL_BLOCKS)},
    [ALLTOALLV] = {"alltoallv", EVERYWHERE(ALL_BLOCKS, ALL_BLOCKS), .varies = true},
};
/* clang-format on */

#define CASE(function, name, ...) \
    case function: \
        return plan ? colld_prepare_##name(__VA_ARGS__, plan) : colld_##name(__VA_ARGS__, request)

colld_status call_function(colld_group *group, const struct call_arguments *arguments,
                           colld_request **request, colld_plan **plan)
{
    void *const src = arguments->buffers[SRC], *const dst = arguments->buffers[DST];
    const size_t *const *counts = arguments->counts, *const *offsets = arguments->offsets;
    const size_t count = arguments->count;
    const colld_type type = arguments->type;
    const colld_op op = arguments->op;
    const int root = arguments->root;

    switch (arguments->function) {
        CASE(BARRIER, barrier, group);
        CASE(FANIN, fanin, group, root);
        CASE(FANOUT, fanout, group, root);
        CASE(BCAST, bcast, group, dst, count, type, root);
        CASE(ALLREDUCE, allreduce, group, src, dst, count, type, op);
        CASE(REDUCE, reduce, group, src, dst, count, type, op, root);
        CASE(SCAN, scan, group, src, dst, count, type, op);
        CASE(EXSCAN, exscan, group, src, dst, count, type, op);
        CASE(REDUCE_SCATTER, reduce_scatter, group, src, dst, count, type, op);
        CASE(REDUCE_SCATTERV, reduce_scatterv, group, src, dst, counts[SRC], type, op);
        CASE(ALLGATHER, allgather, group, src, dst, count, type);
        CASE(ALLGATHERV, allgatherv, group, src, count, dst, counts[DST], offsets[DST], type);
        CASE(GATHER, gather, group, src, dst, count, type, root);
        CASE(GATHERV, gatherv, group, src, count, dst, counts[DST], offsets[DST], type, root);
        CASE(SCATTER, scatter, group, src, dst, count, type, root);
        CASE(SCATTERV, scatterv, group, src, counts[SRC], offsets[SRC], dst, count, type, root);
        CASE(ALLTOALL, alltoall, group, src, dst, count, type);
        CASE(ALLTOALLV, alltoallv, group, src, counts[SRC], offsets[SRC], dst, counts[DST], offsets[DST],
             type);
    default:
        return COLLD_ERR_ARGUMENT;
    }
}

colld_status call_and_wait(colld_group *group, const struct call_arguments *arguments, bool blocking)
{
    colld_request *request = NULL;
    const colld_status status = call_function(group, arguments, blocking ? NULL : &request, NULL);
    return status == COLLD_OK && !blocking ? colld_wait(request, -1) : status;
}
