/* Reductions that colld cannot compute. */
#include "client/mpi/offload/user_op.h"

#include <string.h>

#include "client/lib/gpu/driver.h"
#include "client/mpi/base/error.h"
#include "client/mpi/offload/packing.h"
#include "client/mpi/offload/submission.h"

/* Of all ranks' inputs together. Each rank applies the op once for every rank, where MPI shares that work
 * out. */
#define GATHERED_BYTES_MAX (8 * KIB)
/* No scratch buffer is less aligned than the program's own could need. */
#define ALIGNMENT 64

static colld_reduction kind_of(const struct call *call)
{
    return (colld_reduction)(call->collective - COLLECTIVE_ALLREDUCE);
}

/* Returns the elements in the blocks of the ranks before `rank`, or -1 if a count is invalid. */
static MPI_Count elements_before(const struct call *call, int rank)
{
    const struct message *input = &call->sides[INPUT];
    MPI_Count sum = 0;

    if (call->collective == COLLECTIVE_REDUCE_SCATTER)
        return __builtin_mul_overflow(input->count, rank, &sum) ? -1 : sum;
    for (int i = 0; i < rank; i++)
        if (!input->counts || call_number(call, input->counts, i) < 0 ||
            __builtin_add_overflow(sum, call_number(call, input->counts, i), &sum))
            return -1;
    return sum;
}

static bool scatters(const struct call *call)
{
    return collectives[call->collective].sides[INPUT].per_rank;
}

static MPI_Count input_elements(const struct call *call, int size)
{
    return scatters(call) ? elements_before(call, size) : call->sides[INPUT].count;
}

size_t user_op_bytes(const struct call *call, const struct communicator *communicator)
{
    const MPI_Count count = input_elements(call, communicator->size);
    size_t bytes;
    return count > 0 && !__builtin_mul_overflow(count, datatype_size(call->sides[INPUT].type), &bytes) ? bytes
                                                                                                       : 0;
}

/* MPI reports the ops that no reduction may use. */
bool user_op_is_offloaded(const struct call *call, const struct communicator *communicator, size_t bytes)
{
    return bytes && bytes <= GATHERED_BYTES_MAX / (size_t)communicator->size && call->op != MPI_OP_NULL &&
           call->op != MPI_REPLACE && call->op != MPI_NO_OP;
}

colld_status user_op_check(const struct call *call, const struct communicator *communicator, size_t bytes,
                           uint64_t sequence, colld_request **request)
{
    return colld_custom_reduction(communicator->group, kind_of(call), NULL, NULL, bytes, call->root, sequence,
                                  request);
}

/* The part of the reduction that this rank receives. */
struct share {
    MPI_Count first, count; /* elements */
    int ranks; /* it is over the ranks before this number */
};

static struct share share_of(const struct call *call, const struct communicator *communicator)
{
    const int rank = communicator->rank;
    struct share share = {0, call->sides[INPUT].count, communicator->size};

    if (scatters(call)) {
        share.first = elements_before(call, rank);
        share.count = elements_before(call, rank + 1) - share.first;
    } else if (collectives[call->collective].family == FAMILY_SCAN) {
        share.ranks = rank + (call->collective == COLLECTIVE_SCAN);
    } else if (call->collective == COLLECTIVE_REDUCE && rank != call->root) {
        share.ranks = 0;
    }
    return share;
}

/* Where `count` elements lie, relative to their buffer. The op's function may also copy their padding. */
struct span {
    MPI_Count low, bytes;
};

static struct span span_of(const struct datatype *type, MPI_Count count)
{
    MPI_Count lower, extent, true_lower, true_extent;
    PMPI_Type_get_extent_x(type->handle, &lower, &extent);
    PMPI_Type_get_true_extent_x(type->handle, &true_lower, &true_extent);

    const MPI_Count stride = (count - 1) * extent;
    const MPI_Count low = (MIN(MIN(lower, lower + extent), true_lower) + MIN(stride, 0)) & -ALIGNMENT;
    const MPI_Count high = MAX(MAX(lower, lower + extent), true_lower + true_extent) + MAX(stride, 0);
    return (struct span){low, roundup(high - low, ALIGNMENT)};
}

static int reduce_dense(const struct call *call, const struct datatype *type, struct share share,
                        uint8_t *blocks, size_t stride)
{
    for (int rank = 1; rank < share.ranks; rank++, blocks += stride) {
        const int code = PMPI_Reduce_local(blocks, blocks + stride, (int)share.count, type->handle, call->op);
        if (code != MPI_SUCCESS)
            return code;
    }
    if (cuda_is_loaded())
        return packing_copy((void *)call->sides[OUTPUT].buffer, share.count, type, blocks, false);
    memcpy((void *)call->sides[OUTPUT].buffer, blocks, (size_t)(share.count * type->size));
    return MPI_SUCCESS;
}

/* The function expects the program's layout, so each block is unpacked first. */
static int reduce_packed(const struct call *call, const struct datatype *type, struct share share,
                         uint8_t *blocks, size_t stride)
{
    const struct span span = span_of(type, share.count);
    CLEANUP(free) uint8_t *scratch = aligned_alloc(ALIGNMENT, 2 * (size_t)span.bytes);
    if (!scratch)
        return error_out_of_memory();

    void *const buffers[] = {displace(scratch, -span.low), displace(scratch, span.bytes - span.low)};
    int code = MPI_SUCCESS;
    for (int rank = 0; rank < share.ranks && code == MPI_SUCCESS; rank++) {
        code = packing_copy(buffers[rank % 2], share.count, type, blocks + rank * stride, false);
        if (rank && code == MPI_SUCCESS)
            code = PMPI_Reduce_local(buffers[!(rank % 2)], buffers[rank % 2], (int)share.count, type->handle,
                                     call->op);
    }
    return code ?: packing_copy(buffers[!(share.ranks % 2)], share.count, type, blocks, true)
               ?: packing_copy((void *)call->sides[OUTPUT].buffer, share.count, type, blocks, false);
}

int user_op_run(const struct call *call, const struct communicator *communicator, size_t bytes)
{
    alignas(ALIGNMENT) uint8_t gathered[GATHERED_BYTES_MAX];
    const void *input = call->sides[call->sides[INPUT].buffer == MPI_IN_PLACE ? OUTPUT : INPUT].buffer;
    const struct share share = share_of(call, communicator);
    const bool has_output = share.ranks && share.count;
    struct datatype type;

    int code = datatype_describe(call->sides[INPUT].type, 1, &type);
    if (code == MPI_SUCCESS && has_output &&
        (call->sides[OUTPUT].buffer == MPI_IN_PLACE || (type.is_dense && !call->sides[OUTPUT].buffer)))
        code = error_new(MPI_ERR_BUFFER, "%s: rank %d passed no buffer for its result",
                         collective_name(call->collective), communicator->rank);
    if (code == MPI_SUCCESS && !type.is_dense) {
        code = packing_copy((void *)input, input_elements(call, communicator->size), &type,
                            gathered + communicator->rank * bytes, true);
        input = COLLD_IN_PLACE;
    }
    if (code != MPI_SUCCESS) {
        colld_wait_for_room(communicator->group, -1);
        colld_forfeit(communicator->group);
        return code;
    }

    const colld_status status = colld_custom_reduction(communicator->group, kind_of(call), input, gathered,
                                                       bytes, call->root, 0, NULL);
    if (status != COLLD_OK || !has_output)
        return submission_error(call, communicator, status, colld_last_error());
    return (type.is_dense ? reduce_dense : reduce_packed)(call, &type, share,
                                                          gathered + share.first * type.size, bytes);
}
