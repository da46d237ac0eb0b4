/* The collectives, for C. */
#include "client/mpi/forms.h"
#include "client/mpi/offload.h"

#define IN const void *
#define OUT void *
#define INTEGER int
#define OPERATION MPI_Op
#define TYPE MPI_Datatype
#define TYPES const MPI_Datatype *
#define COUNTS const COUNT *
#define OFFSETS const OFFSET *

#define ADDRESS_OF(buffer) buffer
#define VALUE_OF(number) number
#define TYPE_OF(type) type
#define OP_OF(op) op

#define DEFINE(Name, Iname, dialect, collective, a, b, c) \
    int MPI_##Name(PARAMETERS(a, b, c) MPI_Comm comm) \
    { \
        DECLARE_CALL(collective, dialect, comm, a, b, c); \
        const int code = offload(&call); \
        return code != FALLS_THROUGH ? code : PMPI_##Name(ARGUMENTS(a, b, c) comm); \
    } \
    int MPI_##Iname(PARAMETERS(a, b, c) MPI_Comm comm, MPI_Request *request) \
    { \
        DECLARE_CALL(collective, dialect, comm, a, b, c); \
        const int code = offload_post(&call, request); \
        return code != FALLS_THROUGH ? code : PMPI_##Iname(ARGUMENTS(a, b, c) comm, request); \
    }

#define COUNT int
#define OFFSET int
#define PLAIN(Name, Iname, fortran, ...) DEFINE(Name, Iname, DIALECT_C, __VA_ARGS__)
FORM_OF_BARRIER(PLAIN)
FORMS_WITH_DATA(PLAIN)
#undef COUNT
#undef OFFSET

/* One rank may call these where another calls the above. */
#if MPI_VERSION >= 4
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define LARGE(Name, Iname, fortran, ...) DEFINE(Name##_c, Iname##_c, DIALECT_LARGE_COUNTS, __VA_ARGS__)
FORMS_WITH_DATA(LARGE)
#endif
