/* Packs a non-contiguous MPI buffer into a contiguous bounce buffer, and unpacks it. */
#pragma once

#include <stdalign.h>

#include "client/mpi/offload/piece.h"

struct packed {
    uint8_t *memory; /* the bounce buffer, or NULL if none is needed */
    struct piece *pieces; /* NULL if there is nothing to close */
    int count;
    size_t bytes;
    /* Set for a MINLOC or MAXLOC pair type. colld overwrites a pair's padding, where the program may keep
     * other data. The bounce buffer then has the same layout as the program's. */
    const struct datatype *pair;

    struct piece only_piece;
    alignas(16) uint8_t small[128];
};

/* Marks `packed` as unused. */
static inline void packed_clear(struct packed *packed)
{
    packed->memory = NULL;
    packed->pieces = NULL;
}

/* Reserves room for `pieces` pieces. Returns false if out of memory, which cannot happen for one piece. */
bool packed_begin(struct packed *packed, int pieces, const struct datatype *pair);

/* Appends a piece: `count` elements of `type` at `address`. */
void packed_add(struct packed *packed, void *address, MPI_Count count, const struct datatype *type);

/* Frees the bounce buffer, the pieces and any held types. Only after packed_begin. */
void packed_close(struct packed *packed);

/* Allocates the bounce buffer for all the pieces, and stores its address in `*memory`. Returns an MPI
 * error code. */
int packed_allocate(struct packed *packed, void **memory);

/* Copies the pieces' datatypes, since a program may free a type while its call is in flight. Returns an
 * MPI error code. */
int packed_hold_types(struct packed *packed);

/* Copies the pieces into the bounce buffer. Returns an MPI error code. */
int packed_pack(struct packed *packed);

/* Copies the bounce buffer out to the pieces. Returns an MPI error code. */
int packed_unpack(struct packed *packed);

/* Packs `count` elements at `address` into `memory`, or unpacks them. Returns an MPI error code. */
int packing_copy(void *address, MPI_Count count, const struct datatype *type, void *memory, bool packing);
