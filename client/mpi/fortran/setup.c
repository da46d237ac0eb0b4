/* The start, the life of communicators, and memory, for Open MPI's Fortran. */
#include "client/mpi/communicator.h"
#include "client/mpi/fortran/binding.h"

FORTRAN(init, MPI_Fint *error)
{
    *error = MPI_Init(NULL, NULL);
}

FORTRAN(init_thread, const MPI_Fint *required, MPI_Fint *provided, MPI_Fint *error)
{
    *error = MPI_Init_thread(NULL, NULL, *required, provided);
}

FORTRAN(alloc_mem, const MPI_Aint *size, const MPI_Fint *info, void *base, MPI_Fint *error)
{
    *error = MPI_Alloc_mem(*size, PMPI_Info_f2c(*info), base);
}

FORTRAN(alloc_mem_cptr, const MPI_Aint *size, const MPI_Fint *info, void *base, MPI_Fint *error)
{
    mpi_alloc_mem_(size, info, base, error);
}

FORTRAN(free_mem, void *base, MPI_Fint *error)
{
    *error = MPI_Free_mem(base);
}

FORTRAN(comm_free, MPI_Fint *handle, MPI_Fint *error)
{
    MPI_Comm comm = PMPI_Comm_f2c(*handle);
    *error = MPI_Comm_free(&comm);
    *handle = PMPI_Comm_c2f(comm);
}

FORTRAN(comm_disconnect, MPI_Fint *handle, MPI_Fint *error)
{
    MPI_Comm comm = PMPI_Comm_f2c(*handle);
    *error = MPI_Comm_disconnect(&comm);
    *handle = PMPI_Comm_c2f(comm);
}

/* The parameters before the new communicator are only passed on, so their number is all that matters. */
#define PARAMETERS_1 void *p1
#define PARAMETERS_2 PARAMETERS_1, void *p2
#define PARAMETERS_3 PARAMETERS_2, void *p3
#define PARAMETERS_4 PARAMETERS_3, void *p4
#define PARAMETERS_5 PARAMETERS_4, void *p5
#define PARAMETERS_8 PARAMETERS_5, void *p6, void *p7, void *p8
#define PARAMETERS_9 PARAMETERS_8, void *p9
#define ARGUMENTS_1 p1
#define ARGUMENTS_2 ARGUMENTS_1, p2
#define ARGUMENTS_3 ARGUMENTS_2, p3
#define ARGUMENTS_4 ARGUMENTS_3, p4
#define ARGUMENTS_5 ARGUMENTS_4, p5
#define ARGUMENTS_8 ARGUMENTS_5, p6, p7, p8
#define ARGUMENTS_9 ARGUMENTS_8, p9

#define CONSTRUCTOR(name, number) \
    FORTRAN(name, PARAMETERS_##number, MPI_Fint *made, MPI_Fint *error) \
    { \
        ORIGINAL(name)(ARGUMENTS_##number, made, error); \
        if (*error == MPI_SUCCESS) \
            communicator_adopt(PMPI_Comm_f2c(*made)); \
    }

CONSTRUCTOR(comm_dup, 1)
CONSTRUCTOR(comm_dup_with_info, 2)
CONSTRUCTOR(comm_create, 2)
CONSTRUCTOR(comm_create_group, 3)
CONSTRUCTOR(comm_split, 3)
CONSTRUCTOR(comm_split_type, 4)
CONSTRUCTOR(intercomm_merge, 2)
CONSTRUCTOR(cart_create, 5)
CONSTRUCTOR(cart_sub, 2)
CONSTRUCTOR(graph_create, 5)
CONSTRUCTOR(dist_graph_create, 8)
CONSTRUCTOR(dist_graph_create_adjacent, 9)
