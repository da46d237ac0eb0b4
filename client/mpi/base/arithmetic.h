/* Maps an MPI datatype and op to colld's. */
#pragma once

#include "client/mpi/base/datatype.h"
#include "client/mpi/base/report.h"

struct arithmetic {
    colld_type type;
    colld_op op;
    const struct datatype *element; /* NULL in a call that only moves bytes */
    bool is_derived; /* the program's type has several of those elements, or gaps between them */
};

/* Set while this thread is in a binding whose derived types may not describe both buffers. */
extern _Thread_local bool arithmetic_refuses_derived;

/* Fills in `arithmetic` and returns CHOICE_OFFLOADED if colld can run this reduction. Otherwise returns the
 * reason why it cannot. */
enum offload_choice arithmetic_find(MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic);
