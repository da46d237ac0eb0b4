/* What Open MPI's Fortran functions share. They are those of mpif.h and of `use mpi`, by the names that
 * current compilers give them. A program that uses other names bypasses MPI_Init too, and so falls through
 * whole. */
#pragma once

#include <mpi.h>

#include "proto/base/base.h"

/* Every function takes pointers, and ends with one for its error code. */
#define FORTRAN(name, ...) \
    void mpi_##name##_(__VA_ARGS__); \
    void mpi_##name##_(__VA_ARGS__)

/* Open MPI's own function. It is looked up when needed, since programs in C do not load its library. */
#define ORIGINAL(name) \
    ({ \
        static void *_Atomic found; \
        if (!found) \
            found = binding_find("pmpi_" #name "_"); \
        (__typeof__(&mpi_##name##_))found; \
    })

void *binding_find(const char *name);

/* A buffer, which may be Fortran's MPI_IN_PLACE or MPI_BOTTOM. */
const void *binding_address(const void *buffer);
