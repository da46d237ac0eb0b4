/* A communicator's group, which hangs on it as an attribute and goes when MPI frees it. */
#pragma once

#include <mpi.h>

#include "client/mpi/base/report.h"
#include "client/mpi/offload/backlog.h"
#include "colld.h"
#include "proto/base/base.h"

struct communicator {
    enum way way; /* the rest is only for WAY_OFFLOADED */
    colld_group *group;
    int rank, size;
    MPI_Comm _Atomic comm; /* whose handler hears of errors: MPI_COMM_WORLD once it has been freed */
    _Atomic unsigned references; /* the attribute's, and one for each operation */
    struct communicator *prev, *next;
    size_t *table; /* room for counts and offsets on both sides */
    struct backlog backlog;
    uint64_t mpi_posts; /* non-blocking reductions that have fallen through */
};

/* Gives MPI_COMM_WORLD its group, and says how that went. */
enum way communicators_start(void);
void communicators_end(void);

/* Every rank of a new communicator calls this, and waits for the others. Accepts MPI_COMM_NULL. */
void communicator_adopt(MPI_Comm comm);

/* Never NULL. A communicator that was made by MPI_Comm_idup is adopted by its first
 * blocking call. */
struct communicator *communicator_find(MPI_Comm comm, bool blocking);

void communicator_put(struct communicator *communicator);

/* Frees it by one of MPI's functions, and returns as that does. */
int communicator_dismiss(MPI_Comm *comm, int (*destructor)(MPI_Comm *));
