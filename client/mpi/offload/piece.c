/* Packs and unpacks a piece of the program's buffer, with MPI's help. */
#include "client/mpi/offload/piece.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"

static void copy_pairs(uint8_t *to, const uint8_t *from, size_t bytes, const struct datatype *pair)
{
    const size_t value = (size_t)pair->size - sizeof(int), index_at = roundup(value, sizeof(int));
    for (size_t at = 0; at < bytes; at += (size_t)pair->extent) {
        memcpy(to + at, from + at, value);
        memcpy(to + at + index_at, from + at + index_at, sizeof(int));
    }
}

/* `count` of `type` as one element, where `count` need not fit an int. */
static MPI_Datatype repeat(MPI_Count count, MPI_Datatype type)
{
    MPI_Count lower, extent;
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, type}, whole;

    PMPI_Type_get_extent_x(type, &lower, &extent);
    PMPI_Type_contiguous((int)MIB, type, &parts[0]);
    const int counts[] = {(int)(count / (MPI_Count)MIB), (int)(count % (MPI_Count)MIB)};
    PMPI_Type_create_struct(2, counts, (MPI_Aint[]){0, (count - counts[1]) * extent}, parts, &whole);
    PMPI_Type_commit(&whole);
    PMPI_Type_free(&parts[0]);
    return whole;
}

#if MPI_VERSION >= 4
static int convert(const struct piece *piece, void *memory, bool packing)
{
    const MPI_Count bytes = (MPI_Count)piece->bytes;
    MPI_Count position = 0;
    return packing
               ? PMPI_Pack_c(piece->address, piece->count, piece->type, memory, bytes, &position, job.comm)
               : PMPI_Unpack_c(memory, bytes, &position, piece->address, piece->count, piece->type, job.comm);
}
#else
/* MPI_Pack counts bytes in an int. A message to oneself has no such limit. */
static int copy_huge(const struct piece *piece, void *memory, bool packing)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    MPI_Datatype shapes[] = {repeat(piece->count, piece->type), repeat((MPI_Count)piece->bytes, MPI_BYTE)};
    void *const places[] = {piece->address, memory};

    pthread_mutex_lock(&lock);
    const int code =
        REAL(Sendrecv)(places[!packing], 1, shapes[!packing], job.rank, TAG_PACKING, places[packing], 1,
                       shapes[packing], job.rank, TAG_PACKING, job.comm, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&lock);
    PMPI_Type_free(&shapes[0]);
    PMPI_Type_free(&shapes[1]);
    return code;
}

static int convert(const struct piece *piece, void *memory, bool packing)
{
    int position = 0;
    if (piece->bytes > INT_MAX)
        return copy_huge(piece, memory, packing);
    if (packing)
        return PMPI_Pack(piece->address, (int)piece->count, piece->type, memory, (int)piece->bytes, &position,
                         job.comm);
    return PMPI_Unpack(memory, (int)piece->bytes, &position, piece->address, (int)piece->count, piece->type,
                       job.comm);
}
#endif

/* MPICH's MPI_Pack and MPI_Unpack refuse MPI_BOTTOM, so such a piece is described from another address. */
static int copy_piece(const struct piece *piece, void *memory, bool packing)
{
    if (piece->address)
        return convert(piece, memory, packing);

    struct piece shifted = {.address = memory, .count = 1, .bytes = piece->bytes};
    MPI_Datatype whole = repeat(piece->count, piece->type);
    int code = PMPI_Type_create_hindexed_block(1, 1, &(MPI_Aint){-(MPI_Aint)memory}, whole, &shifted.type);
    PMPI_Type_free(&whole);
    if (code != MPI_SUCCESS)
        return code;
    PMPI_Type_commit(&shifted.type);
    code = convert(&shifted, memory, packing);
    PMPI_Type_free(&shifted.type);
    return code;
}

int piece_copy_on_host(const struct piece *piece, const struct datatype *pair, void *memory, bool packing)
{
    if (!pair)
        return copy_piece(piece, memory, packing);
    copy_pairs(packing ? memory : piece->address, packing ? piece->address : memory, piece->bytes, pair);
    return MPI_SUCCESS;
}
