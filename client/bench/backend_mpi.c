/* The benchmark's calls, made through MPI, whose default error handler ends the job. */
#include "client/bench/backend.h"

#include <err.h>
#include <limits.h>
#include <mpi.h>

#include "proto/base/base.h"

const char backend_name[] = "MPI";

/* What MPI lacks is left zero, which is no valid handle in Open MPI or MPICH. */
static const MPI_Datatype types[] = {
    [COLLD_BYTE] = MPI_BYTE,       [COLLD_INT8] = MPI_INT8_T,     [COLLD_UINT8] = MPI_UINT8_T,
    [COLLD_INT16] = MPI_INT16_T,   [COLLD_UINT16] = MPI_UINT16_T, [COLLD_INT32] = MPI_INT32_T,
    [COLLD_UINT32] = MPI_UINT32_T, [COLLD_INT64] = MPI_INT64_T,   [COLLD_UINT64] = MPI_UINT64_T,
    [COLLD_FLOAT32] = MPI_FLOAT,   [COLLD_FLOAT64] = MPI_DOUBLE,
};

static const MPI_Op ops[] = {
    [COLLD_SUM] = MPI_SUM,   [COLLD_PROD] = MPI_PROD, [COLLD_MIN] = MPI_MIN,   [COLLD_MAX] = MPI_MAX,
    [COLLD_LAND] = MPI_LAND, [COLLD_LOR] = MPI_LOR,   [COLLD_LXOR] = MPI_LXOR, [COLLD_BAND] = MPI_BAND,
    [COLLD_BOR] = MPI_BOR,   [COLLD_BXOR] = MPI_BXOR,
};

static MPI_Request request;

static int count_of(const struct call *call)
{
    if (call->count > INT_MAX)
        errx(EXIT_FAILURE, "MPI cannot count %zu elements", call->count);
    return (int)call->count;
}

struct world backend_join(void)
{
    struct world world;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    return world;
}

void backend_leave(void)
{
    /* MPICH 4.0 over TCP can hang if one rank disconnects while another is still in its last call. */
    usleep(100 * 1000);
    MPI_Finalize();
}

void *backend_alloc(size_t bytes)
{
    void *memory;
    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &memory);
    return memory;
}

void backend_free(void *memory)
{
    MPI_Free_mem(memory);
}

bool backend_has_type(colld_type type)
{
    return type < LENGTH(types) && types[type];
}

bool backend_has_op(colld_op op)
{
    return op < LENGTH(ops) && ops[op];
}

void backend_allreduce(const struct call *call)
{
    const void *src = call->src == call->dst ? MPI_IN_PLACE : call->src;
    if (call->posted)
        MPI_Iallreduce(src, call->dst, count_of(call), types[call->type], ops[call->op], MPI_COMM_WORLD,
                       &request);
    else
        MPI_Allreduce(src, call->dst, count_of(call), types[call->type], ops[call->op], MPI_COMM_WORLD);
}

void backend_barrier(const struct call *call)
{
    if (call->posted)
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
    else
        MPI_Barrier(MPI_COMM_WORLD);
}

void backend_bcast(const struct call *call)
{
    if (call->posted)
        MPI_Ibcast(call->dst, count_of(call), types[call->type], call->root, MPI_COMM_WORLD, &request);
    else
        MPI_Bcast(call->dst, count_of(call), types[call->type], call->root, MPI_COMM_WORLD);
}

void backend_wait(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it looks for the post in this same function. */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
