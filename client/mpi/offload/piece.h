/* A piece of the program's buffer: some elements of one datatype. */
#pragma once

#include "client/mpi/base/datatype.h"

struct piece {
    void *address;
    MPI_Count count;
    MPI_Datatype type;
    size_t bytes; /* in the bounce buffer */
    bool owns_type;
};

/* Packs the piece into `memory`, or unpacks it from there. `pair` is as in struct packed. Returns an MPI
 * error code. */
int piece_copy_on_host(const struct piece *piece, const struct datatype *pair, void *memory, bool packing);

/* Adds to an address as an integer, since it may be MPI_BOTTOM. */
static inline void *displace(const void *buffer, MPI_Count bytes)
{
    return (void *)((uintptr_t)buffer + (uintptr_t)bytes); /* NOLINT(performance-no-int-to-ptr) */
}
