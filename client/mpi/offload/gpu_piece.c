/* Packs and unpacks a piece that is on a GPU, by way of a copy on the host. */
#include "client/mpi/offload/gpu_piece.h"

#include <dlfcn.h>
#include <string.h>

#include "client/lib/gpu/driver.h"
#include "client/mpi/base/error.h"

/* A piece that is on a GPU, and the bytes from its first to its last. */
struct gpu_piece {
    const struct piece *piece;
    const struct datatype *pair;
    void *context;
    MPI_Count low;
    size_t span;
};

/* Packs or unpacks a host copy of the span. */
static int copy_span(const struct gpu_piece *gpu, uint8_t *span, void *memory, bool packing)
{
    struct piece moved = *gpu->piece;
    moved.address = displace(span, -gpu->low);
    return piece_copy_on_host(&moved, gpu->pair, memory, packing);
}

static int error_of_cuda(cuda_result error)
{
    return error ? error_new(MPI_ERR_OTHER, "cannot use a buffer on the GPU: %s", cuda_explain(error))
                 : MPI_SUCCESS;
}

/* Copies the runs of bytes that `mask` has set, or all without one. */
static int transfer(const struct gpu_piece *gpu, uint8_t *span, const uint8_t *mask, bool downloads)
{
    const cuda_address device = (uintptr_t)displace(gpu->piece->address, gpu->low), host = (uintptr_t)span;
    cuda_result error = cuda_enter(gpu->context);
    if (error)
        return error_of_cuda(error);

    for (size_t first = 0, end; first < gpu->span && !error; first = end + 1) {
        const uint8_t *gap = mask ? memchr(mask + first, 0, gpu->span - first) : NULL;
        end = gap ? (size_t)(gap - mask) : gpu->span;
        if (end > first)
            error = cuda.memcpy_async((downloads ? host : device) + first,
                                      (downloads ? device : host) + first, end - first, NULL);
    }
    const cuda_result finished = cuda.stream_synchronize(NULL);
    cuda_leave();
    return error_of_cuda(error ?: finished);
}

/* The program may be using the gaps between the elements, so those are not uploaded. Unpacking 0xff bytes
 * into a zeroed buffer marks the bytes that the type covers. */
static int unpack_to_gpu(const struct gpu_piece *gpu, uint8_t *span, void *memory)
{
    CLEANUP(free) uint8_t *mask = calloc(gpu->span, 1);
    CLEANUP(free) uint8_t *ones = malloc(gpu->piece->bytes);
    if (!mask || !ones)
        return error_out_of_memory();

    memset(ones, 0xff, gpu->piece->bytes);
    return copy_span(gpu, mask, ones, false) ?: copy_span(gpu, span, memory, false) ?: transfer(gpu, span, mask, false);
}

/* Open MPI 4 answers whether it was built for CUDA, even if that has been turned off. */
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#define MPI_ANSWER_IS_SURE false
#else
#define MPI_ANSWER_IS_SURE true
#endif

/* An MPI that supports CUDA packs any layout, and without a copy of the gaps. */
static bool mpi_knows_gpus(void)
{
    int (*query)(void);
    void *found = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    memcpy(&query, &found, sizeof(found));
    return query && query() == 1;
}

int piece_copy(const struct piece *piece, const struct datatype *pair, void *memory, bool packing)
{
    if (!cuda_is_loaded() || !piece->bytes)
        return piece_copy_on_host(piece, pair, memory, packing);

    MPI_Count lower, extent, true_lower, true_extent;
    PMPI_Type_get_extent_x(piece->type, &lower, &extent);
    PMPI_Type_get_true_extent_x(piece->type, &true_lower, &true_extent);
    const MPI_Count stride = (piece->count - 1) * extent;
    struct gpu_piece gpu = {piece, pair, NULL, true_lower + MIN(stride, 0),
                            (size_t)(true_extent + llabs(stride))};

    const void *first = displace(piece->address, gpu.low);
    void *last_context = NULL;
    const cuda_result error = cuda_locate(first, &gpu.context)
                                  ?: cuda_locate(displace(first, (MPI_Count)gpu.span - 1), &last_context);
    if (error || (!gpu.context && !last_context))
        return error_of_cuda(error) ?: piece_copy_on_host(piece, pair, memory, packing);

    const bool is_whole = gpu.context && cuda_is_one_allocation(first, gpu.span);
    if (!pair && (MPI_ANSWER_IS_SURE || !is_whole) && mpi_knows_gpus())
        return piece_copy_on_host(piece, NULL, memory, packing);
    if (!is_whole)
        return error_new(MPI_ERR_BUFFER,
                         "a datatype on the GPU must lie in one allocation, unless MPI supports CUDA");

    CLEANUP(free) uint8_t *span = malloc(gpu.span);
    if (!span)
        return error_out_of_memory();
    if (!packing)
        return unpack_to_gpu(&gpu, span, memory);
    return transfer(&gpu, span, NULL, true) ?: copy_span(&gpu, span, memory, true);
}
