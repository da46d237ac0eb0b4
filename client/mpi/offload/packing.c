/* Packs a non-contiguous MPI buffer into a contiguous bounce buffer, and unpacks it. */
#include "client/mpi/offload/packing.h"

#include "client/mpi/base/error.h"
#include "client/mpi/offload/gpu_piece.h"

bool packed_begin(struct packed *packed, int pieces, const struct datatype *pair)
{
    packed->pieces = pieces == 1 ? &packed->only_piece : calloc((size_t)pieces, sizeof(*packed->pieces));
    packed->count = 0;
    packed->bytes = 0;
    packed->pair = pair;
    return packed->pieces;
}

void packed_add(struct packed *packed, void *address, MPI_Count count, const struct datatype *type)
{
    const size_t bytes = (size_t)(count * (packed->pair ? type->extent : type->size));
    packed->pieces[packed->count++] = (struct piece){address, count, type->handle, bytes, false};
    packed->bytes += bytes;
}

/* In shared memory, so that a non-blocking call needs no second copy. */
int packed_allocate(struct packed *packed, void **memory)
{
    *memory = packed->memory =
        packed->bytes <= sizeof(packed->small) ? packed->small : colld_alloc(packed->bytes);
    return packed->memory ? MPI_SUCCESS : error_new(MPI_ERR_NO_MEM, "%s", colld_last_error());
}

void packed_close(struct packed *packed)
{
    for (int i = 0; i < packed->count; i++)
        if (packed->pieces[i].owns_type)
            datatype_release(packed->pieces[i].type);
    if (packed->pieces != &packed->only_piece)
        free(packed->pieces);
    if (packed->memory != packed->small)
        colld_free(packed->memory);
}

int packed_hold_types(struct packed *packed)
{
    MPI_Datatype original = MPI_DATATYPE_NULL, copy = MPI_DATATYPE_NULL;

    for (int i = 0; packed->memory && !packed->pair && i < packed->count; i++) {
        struct piece *piece = &packed->pieces[i];
        if (piece->type != original) {
            original = piece->type;
            if (datatype_hold(original, &copy) != MPI_SUCCESS)
                return error_out_of_memory();
            piece->owns_type = true;
        }
        piece->type = copy;
    }
    return MPI_SUCCESS;
}

int packing_copy(void *address, MPI_Count count, const struct datatype *type, void *memory, bool packing)
{
    const struct piece piece = {address, count, type->handle, (size_t)(count * type->size), false};
    return piece_copy(&piece, NULL, memory, packing);
}

static int copy_pieces(const struct packed *packed, bool packing)
{
    uint8_t *at = packed->memory;

    for (const struct piece *piece = packed->pieces; piece < packed->pieces + packed->count; piece++) {
        const int code = piece_copy(piece, packed->pair, at, packing);
        if (code != MPI_SUCCESS)
            return code;
        at += piece->bytes;
    }
    return MPI_SUCCESS;
}

int packed_pack(struct packed *packed)
{
    return copy_pieces(packed, true);
}

int packed_unpack(struct packed *packed)
{
    return copy_pieces(packed, false);
}
