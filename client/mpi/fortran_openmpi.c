/* Replaces Open MPI's Fortran bindings for the non-blocking v forms.
 *
 * The other bindings need no help, since they call the PMPI_ functions. These do too, but Open MPI 5 then
 * writes to the request as if it were one of its own collectives, which corrupts a generalized request. */
#include "client/mpi/base/error.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/communicator.h"

/* Common blocks, whose addresses are the constants. */
extern char mpi_fortran_in_place_[], mpi_fortran_bottom_[];

typedef const MPI_Fint *integers;

#define ALIAS(name, other) \
    extern __typeof__(ompi_##name##_f)(other) __attribute__((alias("ompi_" #name "_f")));
#define ALIASES(name, lower, UPPER) \
    ALIAS(name, lower) ALIAS(name, lower##_) ALIAS(name, lower##__) ALIAS(name, UPPER)

/* mpi_f08 calls the ompi_ name. The other bindings call one of the aliases, depending on the compiler's
 * name mangling. */
#define FORTRAN(name, NAME, ...) \
    void ompi_##name##_f(__VA_ARGS__, integers comm, MPI_Fint *request, MPI_Fint *error); \
    ALIASES(name, mpi_##name, MPI_##NAME) \
    ALIASES(name, pmpi_##name, PMPI_##NAME) \
    void ompi_##name##_f(__VA_ARGS__, integers comm, MPI_Fint *request, MPI_Fint *error)

/* The body of each: calls the shim's function for C. */
#define POST(Name, ...) \
    do { \
        MPI_Request handle = MPI_REQUEST_NULL; \
        *error = PMPI_##Name(__VA_ARGS__, PMPI_Comm_f2c(*comm), &handle); \
        *request = PMPI_Request_c2f(handle); \
    } while (0)

static void *buffer(void *address)
{
    return address == mpi_fortran_in_place_ ? MPI_IN_PLACE
           : address == mpi_fortran_bottom_ ? MPI_BOTTOM
                                            : address;
}

static MPI_Datatype type(integers handle)
{
    return PMPI_Type_f2c(*handle);
}

FORTRAN(iallgatherv, IALLGATHERV, void *in, integers in_count, integers in_type, void *out, integers counts,
        integers offsets, integers out_type)
{
    POST(Iallgatherv, buffer(in), *in_count, type(in_type), buffer(out), counts, offsets, type(out_type));
}

FORTRAN(igatherv, IGATHERV, void *in, integers in_count, integers in_type, void *out, integers counts,
        integers offsets, integers out_type, integers root)
{
    POST(Igatherv, buffer(in), *in_count, type(in_type), buffer(out), counts, offsets, type(out_type), *root);
}

FORTRAN(iscatterv, ISCATTERV, void *in, integers counts, integers offsets, integers in_type, void *out,
        integers out_count, integers out_type, integers root)
{
    POST(Iscatterv, buffer(in), counts, offsets, type(in_type), buffer(out), *out_count, type(out_type),
         *root);
}

FORTRAN(ireduce_scatter, IREDUCE_SCATTER, void *in, void *out, integers counts, integers element, integers op)
{
    POST(Ireduce_scatter, buffer(in), buffer(out), counts, type(element), PMPI_Op_f2c(*op));
}

FORTRAN(ialltoallv, IALLTOALLV, void *in, integers in_counts, integers in_offsets, integers in_type,
        void *out, integers out_counts, integers out_offsets, integers out_type)
{
    POST(Ialltoallv, buffer(in), in_counts, in_offsets, type(in_type), buffer(out), out_counts, out_offsets,
         type(out_type));
}

/* If MPI runs the call, the converted types must live until it ends. Open MPI's own binding handles that. */
FORTRAN(ialltoallw, IALLTOALLW, void *in, integers in_counts, integers in_offsets, integers in_types,
        void *out, integers out_counts, integers out_offsets, integers out_types)
{
    const struct communicator *communicator = communicator_find(PMPI_Comm_f2c(*comm), false);
    if (communicator->choice != CHOICE_OFFLOADED) {
        __typeof__(&ompi_ialltoallw_f) original = wrap_find_in("libmpi_mpifh.so.40", "ompi_ialltoallw_f");
        original(in, in_counts, in_offsets, in_types, out, out_counts, out_offsets, out_types, comm, request,
                 error);
        return;
    }

    const int size = communicator->size;
    CLEANUP(free) MPI_Datatype *converted = calloc(2 * (size_t)size, sizeof(MPI_Datatype));
    if (!converted) {
        colld_abort(communicator->group, "its MPI shim is out of memory");
        *error = error_raise(PMPI_Comm_f2c(*comm), error_out_of_memory());
        return;
    }
    for (int i = 0; i < size; i++) {
        converted[i] = buffer(in) == MPI_IN_PLACE ? MPI_DATATYPE_NULL : type(&in_types[i]);
        converted[size + i] = type(&out_types[i]);
    }
    POST(Ialltoallw, buffer(in), in_counts, in_offsets, converted, buffer(out), out_counts, out_offsets,
         converted + size);
}
