/* A profiler of the usual kind: it wraps some of MPI's functions, and calls their PMPI_ names. With BY_DLSYM
 * it calls the next function of the same name instead. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef BY_DLSYM
#define NEXT(Name) ((__typeof__(MPI_##Name) *)dlsym(RTLD_NEXT, "MPI_" #Name))
#else
#define NEXT(Name) PMPI_##Name
#endif

#define SPREAD(...) __VA_ARGS__
#define PROFILE(Name, parameters, arguments) \
    int MPI_##Name parameters \
    { \
        static int calls; \
        if (!calls++) \
            fputs("profiler: MPI_" #Name "\n", stderr); \
        return NEXT(Name)(SPREAD arguments); \
    }

/* clang-format off */
PROFILE(Init, (int *argc, char ***argv), (argc, argv))
PROFILE(Wait, (MPI_Request *request, MPI_Status *status), (request, status))
PROFILE(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]),
        (count, requests, flag, statuses))
PROFILE(Allreduce, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
        (in, out, count, type, op, comm))
PROFILE(Irecv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request),
        (buf, count, type, source, tag, comm, request))
PROFILE(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
PROFILE(Free_mem, (void *base), (base))
/* clang-format on */
