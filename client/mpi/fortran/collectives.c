/* The collectives, for Open MPI's Fortran. */
#include "client/mpi/forms.h"
#include "client/mpi/fortran/binding.h"
#include "client/mpi/offload.h"

#define IN const void *
#define OUT void *
#define INTEGER const MPI_Fint *
#define OPERATION INTEGER
#define TYPE INTEGER
#define TYPES INTEGER
#define COUNT INTEGER
#define COUNTS INTEGER
#define OFFSETS INTEGER

#define ADDRESS_OF(buffer) binding_address(buffer)
#define VALUE_OF(number) (*(number))
#define TYPE_OF(type) PMPI_Type_f2c(*(type))
#define OP_OF(op) PMPI_Op_f2c(*(op))

#define DEFINE(Name, Iname, name, collective, a, b, c) \
    FORTRAN(name, PARAMETERS(a, b, c) const MPI_Fint *comm, MPI_Fint *error) \
    { \
        DECLARE_CALL(collective, DIALECT_FORTRAN, PMPI_Comm_f2c(*comm), a, b, c); \
        *error = offload(&call); \
        if (*error == FALLS_THROUGH) \
            ORIGINAL(name)(ARGUMENTS(a, b, c) comm, error); \
    } \
    FORTRAN(i##name, PARAMETERS(a, b, c) const MPI_Fint *comm, MPI_Fint *request, MPI_Fint *error) \
    { \
        MPI_Request handle; \
        DECLARE_CALL(collective, DIALECT_FORTRAN, PMPI_Comm_f2c(*comm), a, b, c); \
        *error = offload_post(&call, &handle); \
        if (*error == FALLS_THROUGH) \
            ORIGINAL(i##name)(ARGUMENTS(a, b, c) comm, request, error); \
        else \
            *request = PMPI_Request_c2f(handle); \
    }

FORM_OF_BARRIER(DEFINE)
FORMS_WITH_DATA(DEFINE)
