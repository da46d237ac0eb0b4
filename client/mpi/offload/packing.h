/* Contiguous memory that stands in for a buffer with gaps. */
#pragma once

#include <stdalign.h>

#include "client/mpi/base/datatype.h"

struct piece {
    void *address;
    MPI_Count count;
    MPI_Datatype type;
    size_t bytes; /* in the stand-in */
    bool owns_type;
};

struct packed {
    uint8_t *memory; /* NULL if nothing stands in */
    struct piece *pieces; /* NULL if there is nothing to close */
    int count;
    size_t bytes;
    /* colld reduces pairs with their padding, where a program may keep other things. Then the stand-in has
     * the buffer's own layout. */
    const struct datatype *pair;

    struct piece only_piece;
    alignas(16) uint8_t small[128];
};

static inline void packed_clear(struct packed *packed)
{
    packed->memory = NULL;
    packed->pieces = NULL;
}

/* Makes room for that many pieces, which never fails for one. */
bool packed_begin(struct packed *packed, int pieces, const struct datatype *pair);
void packed_add(struct packed *packed, void *address, MPI_Count count, const struct datatype *type);
void packed_close(struct packed *packed);

/* The rest return an MPI error code. */
int packed_allocate(struct packed *packed, void **memory);
/* A program may free a type while its call is in flight. */
int packed_hold_types(struct packed *packed);
/* From the pieces, and to them. */
int packed_fill(struct packed *packed);
int packed_spread(struct packed *packed);
