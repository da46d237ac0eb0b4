/* Hands a translated call to libcolld. */
#include "client/mpi/offload/submission.h"

#include "client/mpi/base/error.h"

colld_status submission_run(const struct translation *translation, colld_request **request)
{
    colld_group *group = translation->communicator->group;
    const struct operand *in = &translation->operands[INPUT], *out = &translation->operands[OUTPUT];
    const colld_type type = translation->arithmetic.type;
    const colld_op op = translation->arithmetic.op;
    const size_t count = in->is_given ? in->count : out->count;
    const int root = translation->call->root;

    switch (translation->call->collective) {
    case COLLECTIVE_BCAST:
        return colld_bcast(group, in->is_given ? in->data : out->data, count, type, root, request);
    case COLLECTIVE_ALLREDUCE:
        return colld_allreduce(group, in->data, out->data, count, type, op, request);
    case COLLECTIVE_REDUCE:
        return colld_reduce(group, in->data, out->data, count, type, op, root, request);
    case COLLECTIVE_SCAN:
        return colld_scan(group, in->data, out->data, count, type, op, request);
    case COLLECTIVE_EXSCAN:
        return colld_exscan(group, in->data, out->data, count, type, op, request);
    case COLLECTIVE_REDUCE_SCATTER:
        return colld_reduce_scatter(group, in->data, out->data, count, type, op, request);
    case COLLECTIVE_REDUCE_SCATTERV:
        return colld_reduce_scatterv(group, in->data, out->data, in->counts, type, op, request);
    case COLLECTIVE_ALLGATHER:
        return colld_allgather(group, in->data, out->data, count, type, request);
    case COLLECTIVE_ALLGATHERV:
        return colld_allgatherv(group, in->data, in->count, out->data, out->counts, out->offsets, type,
                                request);
    case COLLECTIVE_GATHER:
        return colld_gather(group, in->data, out->data, count, type, root, request);
    case COLLECTIVE_GATHERV:
        return colld_gatherv(group, in->data, in->count, out->data, out->counts, out->offsets, type, root,
                             request);
    case COLLECTIVE_SCATTER:
        return colld_scatter(group, in->data, out->data, count, type, root, request);
    case COLLECTIVE_SCATTERV:
        return colld_scatterv(group, in->data, in->counts, in->offsets, out->data, out->count, type, root,
                              request);
    case COLLECTIVE_ALLTOALL:
        return colld_alltoall(group, in->data, out->data, count, type, request);
    case COLLECTIVE_ALLTOALLV:
        return colld_alltoallv(group, in->data, in->counts, in->offsets, out->data, out->counts, out->offsets,
                               type, request);
    default:
        return colld_barrier(group, request);
    }
}

int submission_error(const struct call *call, const struct communicator *communicator, colld_status status,
                     const char *text)
{
    if (status == COLLD_ERR_ARGUMENT && (call->root < 0 || call->root >= communicator->size))
        return error_new(MPI_ERR_ROOT, "%s", text);
    return error_of_status(status, text);
}
