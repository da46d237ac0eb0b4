/* Gives a call to colld, or leaves it to MPI. */
#include "client/mpi/offload.h"

#include "client/mpi/error.h"
#include "client/mpi/job.h"
#include "client/mpi/operation.h"

/* Goes only by what MPI requires to be the same on all ranks: so by the type of a reduction, but not by that
 * of a call that moves data. */
static enum way choose_way(const struct call *call, const struct communicator *communicator,
                           struct arithmetic *arithmetic)
{
    *arithmetic = (struct arithmetic){COLLD_BYTE, COLLD_SUM, NULL};
    if (communicator->way != WAY_OFFLOADED || !collectives[call->collective].reduces)
        return communicator->way;
    return arithmetic_find(call->sides[INPUT].type, call->op, arithmetic);
}

/* NULL if the call falls through. */
static struct communicator *admit(const struct call *call, bool blocking, struct arithmetic *arithmetic)
{
    if (call->collective == COLLECTIVE_NEIGHBOURS) {
        report_count(WAY_NEIGHBOURS);
        return NULL;
    }

    struct communicator *communicator = communicator_find(call->comm, blocking);
    const enum way way = choose_way(call, communicator, arithmetic);
    report_count(way);
    return way == WAY_OFFLOADED ? communicator : NULL;
}

static colld_status submit(const struct translation *translation, colld_request **request)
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

/* The other ranks fail too, rather than wait or pair the call with this rank's next. */
static int forfeit(const struct communicator *communicator, int code)
{
    colld_forfeit(communicator->group);
    return code;
}

static int run(const struct translation *translation, colld_request **request)
{
    const bool outer = job_enter();
    const colld_status status = submit(translation, request);
    job_exit(outer);

    const int root = translation->call->root;
    if (status == COLLD_ERR_ARGUMENT && (root < 0 || root >= translation->communicator->size))
        return error_new(MPI_ERR_ROOT, "%s", colld_last_error());
    return error_of_status(status);
}

/* Flattened, since a dozen calls among these files would cost more than what they do. */
__attribute__((flatten)) int offload(const struct call *call)
{
    struct arithmetic arithmetic;
    const struct communicator *communicator = admit(call, true, &arithmetic);
    if (!communicator)
        return FALLS_THROUGH;

    struct translation translation;
    int code = translation_open(&translation, call, communicator, arithmetic);
    code = code == MPI_SUCCESS ? run(&translation, NULL) : forfeit(communicator, code);
    return error_raise(call->comm, translation_close(&translation, code));
}

static int post(struct operation *operation, const struct call *call, struct arithmetic arithmetic)
{
    struct translation *translation = &operation->translation;
    int code = translation_open(translation, call, operation->communicator, arithmetic);
    if (code == MPI_SUCCESS)
        code = packed_hold_types(&translation->operands[OUTPUT].packed);
    colld_request *posted = NULL;
    code = code == MPI_SUCCESS ? run(translation, &posted) : forfeit(operation->communicator, code);
    operation->request = posted;
    return code == MPI_SUCCESS ? code : translation_close(translation, code);
}

int offload_post(const struct call *call, MPI_Request *request)
{
    struct arithmetic arithmetic;
    struct communicator *communicator = request ? admit(call, false, &arithmetic) : NULL;
    if (!communicator)
        return FALLS_THROUGH;

    struct operation *operation = operation_new(communicator);
    const int code =
        operation ? post(operation, call, arithmetic) : forfeit(communicator, error_out_of_memory());
    if (operation && code != MPI_SUCCESS)
        operation_discard(operation);
    *request = operation && code == MPI_SUCCESS ? operation->handle : MPI_REQUEST_NULL;
    return error_raise(call->comm, code);
}
