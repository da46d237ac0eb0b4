/* The benchmark's calls, made through MPI, whose default error handler ends the job. */
#include <err.h>
#include <limits.h>
#include <mpi.h>

#include "client/bench/backend.h"
#include "proto/base/base.h"

/* Each defines backend_NAME. A v form first fills `counts` and `offsets`. */
#define DEFINE_COLLECTIVE(name, blocking, nonblocking, ...) \
    void backend_##name(const struct call *call) \
    { \
        call->posted ? nonblocking(__VA_ARGS__, &request) : blocking(__VA_ARGS__); \
    }
#define DEFINE_V_FORM(name, blocking, nonblocking, ...) \
    void backend_##name(const struct call *call) \
    { \
        narrow_blocks(call); \
        call->posted ? nonblocking(__VA_ARGS__, &request) : blocking(__VA_ARGS__); \
    }

const char backend_name[] = "MPI";
const struct plans *const backend_plans = NULL;

/* Entries that MPI lacks stay zero, which is not a valid handle in Open MPI or MPICH. */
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
static int ranks;
static int *counts, *offsets; /* MPI may read them until a posted call ends */

static void *buffer(void *given)
{
    return given == COLLD_IN_PLACE ? MPI_IN_PLACE : given;
}

static int narrow(size_t count)
{
    if (count > INT_MAX)
        errx(EXIT_FAILURE, "MPI cannot count %zu elements", count);
    return (int)count;
}

static void narrow_blocks(const struct call *call)
{
    for (int rank = 0; rank < ranks; rank++) {
        counts[rank] = narrow(call->counts[rank]);
        offsets[rank] = narrow(call->offsets[rank]);
    }
}

const char *backend_join(struct world *world)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);

    ranks = world->size;
    counts = calloc(ranks, sizeof(*counts));
    offsets = calloc(ranks, sizeof(*offsets));
    return counts && offsets ? NULL : "out of memory";
}

void backend_leave(void)
{
    /* MPICH 4.0 over TCP can hang if one rank disconnects while another is still in its last call. */
    usleep(100 * 1000);
    MPI_Finalize();
    free(counts);
    free(offsets);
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

DEFINE_COLLECTIVE(allgather, MPI_Allgather, MPI_Iallgather, buffer(call->src), narrow(call->count),
                  types[call->type], call->dst, narrow(call->count), types[call->type], MPI_COMM_WORLD)
DEFINE_V_FORM(allgatherv, MPI_Allgatherv, MPI_Iallgatherv, buffer(call->src), narrow(call->count),
              types[call->type], call->dst, counts, offsets, types[call->type], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(allreduce, MPI_Allreduce, MPI_Iallreduce, buffer(call->src), call->dst, narrow(call->count),
                  types[call->type], ops[call->op], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(alltoall, MPI_Alltoall, MPI_Ialltoall, buffer(call->src), narrow(call->count),
                  types[call->type], call->dst, narrow(call->count), types[call->type], MPI_COMM_WORLD)
DEFINE_V_FORM(alltoallv, MPI_Alltoallv, MPI_Ialltoallv, buffer(call->src), counts, offsets, types[call->type],
              call->dst, counts, offsets, types[call->type], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(barrier, MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD)
DEFINE_COLLECTIVE(bcast, MPI_Bcast, MPI_Ibcast, call->dst, narrow(call->count), types[call->type], call->root,
                  MPI_COMM_WORLD)
DEFINE_COLLECTIVE(exscan, MPI_Exscan, MPI_Iexscan, buffer(call->src), call->dst, narrow(call->count),
                  types[call->type], ops[call->op], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(gather, MPI_Gather, MPI_Igather, buffer(call->src), narrow(call->count), types[call->type],
                  call->dst, narrow(call->count), types[call->type], call->root, MPI_COMM_WORLD)
DEFINE_V_FORM(gatherv, MPI_Gatherv, MPI_Igatherv, buffer(call->src), narrow(call->count), types[call->type],
              call->dst, counts, offsets, types[call->type], call->root, MPI_COMM_WORLD)
DEFINE_COLLECTIVE(reduce, MPI_Reduce, MPI_Ireduce, buffer(call->src), call->dst, narrow(call->count),
                  types[call->type], ops[call->op], call->root, MPI_COMM_WORLD)
DEFINE_COLLECTIVE(reduce_scatter, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, buffer(call->src),
                  call->dst, narrow(call->count), types[call->type], ops[call->op], MPI_COMM_WORLD)
DEFINE_V_FORM(reduce_scatterv, MPI_Reduce_scatter, MPI_Ireduce_scatter, buffer(call->src), call->dst, counts,
              types[call->type], ops[call->op], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(scan, MPI_Scan, MPI_Iscan, buffer(call->src), call->dst, narrow(call->count),
                  types[call->type], ops[call->op], MPI_COMM_WORLD)
DEFINE_COLLECTIVE(scatter, MPI_Scatter, MPI_Iscatter, call->src, narrow(call->count), types[call->type],
                  buffer(call->dst), narrow(call->count), types[call->type], call->root, MPI_COMM_WORLD)
DEFINE_V_FORM(scatterv, MPI_Scatterv, MPI_Iscatterv, call->src, counts, offsets, types[call->type],
              buffer(call->dst), narrow(call->count), types[call->type], call->root, MPI_COMM_WORLD)

/* MPI has no fanin or fanout, so a barrier stands in for both. */
DEFINE_COLLECTIVE(fanin, MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD)
DEFINE_COLLECTIVE(fanout, MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD)

void backend_wait(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it looks for the post in this same function. */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
