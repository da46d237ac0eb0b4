/* MPI's reductions, as colld knows them. */
#pragma once

#include "client/mpi/base/datatype.h"
#include "client/mpi/base/report.h"

struct arithmetic {
    colld_type type;
    colld_op op;
    const struct datatype *element; /* NULL in a call that only moves bytes */
};

/* Says whether colld can do a reduction, or why not. */
enum way arithmetic_find(MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic);
