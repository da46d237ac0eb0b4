/* Wraps MPI's collectives.
 *
 * Each row of the table names the blocking function, the non-blocking function and colld's collective. Its
 * last three entries name the groups of parameters that come before the communicator. */
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/offload.h"
#include "client/mpi/offload/persistent.h"
#include "client/mpi/record/recording.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* clang-format off */
#define FORM_OF_BARRIER(FORM) \
    FORM(Barrier, Ibarrier, BARRIER, NOTHING, NOTHING, NOTHING)

#define FORMS_WITH_DATA(FORM) \
    FORM(Bcast, Ibcast, BCAST, BUFFER, NOTHING, ROOT) \
    FORM(Allreduce, Iallreduce, ALLREDUCE, OPERANDS, OP, NOTHING) \
    FORM(Reduce, Ireduce, REDUCE, OPERANDS, OP, ROOT) \
    FORM(Scan, Iscan, SCAN, OPERANDS, OP, NOTHING) \
    FORM(Exscan, Iexscan, EXSCAN, OPERANDS, OP, NOTHING) \
    FORM(Reduce_scatter_block, Ireduce_scatter_block, REDUCE_SCATTER, OPERANDS, OP, NOTHING) \
    FORM(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTERV, OPERANDS_V, OP, NOTHING) \
    FORM(Allgather, Iallgather, ALLGATHER, SEND, RECEIVE, NOTHING) \
    FORM(Allgatherv, Iallgatherv, ALLGATHERV, SEND, RECEIVE_V, NOTHING) \
    FORM(Gather, Igather, GATHER, SEND, RECEIVE, ROOT) \
    FORM(Gatherv, Igatherv, GATHERV, SEND, RECEIVE_V, ROOT) \
    FORM(Scatter, Iscatter, SCATTER, SEND, RECEIVE, ROOT) \
    FORM(Scatterv, Iscatterv, SCATTERV, SEND_V, RECEIVE, ROOT) \
    FORM(Alltoall, Ialltoall, ALLTOALL, SEND, RECEIVE, NOTHING) \
    FORM(Alltoallv, Ialltoallv, ALLTOALLV, SEND_V, RECEIVE_V, NOTHING) \
    FORM(Alltoallw, Ialltoallw, ALLTOALLV, SEND_W, RECEIVE_W, NOTHING) \
    FORM(Neighbor_allgather, Ineighbor_allgather, NEIGHBOR(allgather), SEND, RECEIVE, NOTHING) \
    FORM(Neighbor_allgatherv, Ineighbor_allgatherv, NEIGHBOR(allgatherv), SEND, RECEIVE_V, NOTHING) \
    FORM(Neighbor_alltoall, Ineighbor_alltoall, NEIGHBOR(alltoall), SEND, RECEIVE, NOTHING) \
    FORM(Neighbor_alltoallv, Ineighbor_alltoallv, NEIGHBOR(alltoallv), SEND_V, RECEIVE_V, NOTHING) \
    FORM(Neighbor_alltoallw, Ineighbor_alltoallw, NEIGHBOR(alltoallw), SEND_ADDRESSED, RECEIVE_ADDRESSED, \
         NOTHING)

/* The parameters of each part. COUNT and OFFSET are wider in the large-count forms. */
#define PARAMETERS_NOTHING
#define PARAMETERS_ROOT int root,
#define PARAMETERS_OP MPI_Op op,
#define PARAMETERS_BUFFER void *buffer, COUNT count, MPI_Datatype type,
#define PARAMETERS_OPERANDS const void *send, void *receive, COUNT count, MPI_Datatype type,
#define PARAMETERS_OPERANDS_V const void *send, void *receive, const COUNT *counts, MPI_Datatype type,
#define PARAMETERS_SEND const void *send, COUNT send_count, MPI_Datatype send_type,
#define PARAMETERS_SEND_V \
    const void *send, const COUNT *send_counts, const OFFSET *send_offsets, MPI_Datatype send_type,
#define PARAMETERS_SEND_W \
    const void *send, const COUNT *send_counts, const OFFSET *send_offsets, const MPI_Datatype *send_types,
#define PARAMETERS_SEND_ADDRESSED \
    const void *send, const COUNT *send_counts, const MPI_Aint *send_offsets, const MPI_Datatype *send_types,
#define PARAMETERS_RECEIVE void *receive, COUNT receive_count, MPI_Datatype receive_type,
#define PARAMETERS_RECEIVE_V \
    void *receive, const COUNT *receive_counts, const OFFSET *receive_offsets, MPI_Datatype receive_type,
#define PARAMETERS_RECEIVE_W \
    void *receive, const COUNT *receive_counts, const OFFSET *receive_offsets, const MPI_Datatype *receive_types,
#define PARAMETERS_RECEIVE_ADDRESSED \
    void *receive, const COUNT *receive_counts, const MPI_Aint *receive_offsets, const MPI_Datatype *receive_types,

/* The same, to pass on to MPI. */
#define ARGUMENTS_NOTHING
#define ARGUMENTS_ROOT root,
#define ARGUMENTS_OP op,
#define ARGUMENTS_BUFFER buffer, count, type,
#define ARGUMENTS_OPERANDS send, receive, count, type,
#define ARGUMENTS_OPERANDS_V send, receive, counts, type,
#define ARGUMENTS_SEND send, send_count, send_type,
#define ARGUMENTS_SEND_V send, send_counts, send_offsets, send_type,
#define ARGUMENTS_SEND_W send, send_counts, send_offsets, send_types,
#define ARGUMENTS_SEND_ADDRESSED ARGUMENTS_SEND_W
#define ARGUMENTS_RECEIVE receive, receive_count, receive_type,
#define ARGUMENTS_RECEIVE_V receive, receive_counts, receive_offsets, receive_type,
#define ARGUMENTS_RECEIVE_W receive, receive_counts, receive_offsets, receive_types,
#define ARGUMENTS_RECEIVE_ADDRESSED ARGUMENTS_RECEIVE_W

/* And as fields of a struct call. They are set one by one, since zeroing the whole first would double the
 * shim's cost. */
#define MESSAGE(buffer, ...) (struct message){buffer, __VA_ARGS__}
#define EVEN(buffer, count, type) MESSAGE(buffer, count, type, NULL, NULL, NULL)
#define VARIED(buffer, counts, offsets, type) MESSAGE(buffer, 0, type, counts, offsets, NULL)
#define MIXED(buffer, counts, offsets, types) MESSAGE(buffer, 0, MPI_DATATYPE_NULL, counts, offsets, types)

#define FIELDS_NOTHING
#define FIELDS_ROOT call.root = root;
#define FIELDS_OP call.op = op;
#define FIELDS_BUFFER call.sides[INPUT] = call.sides[OUTPUT] = EVEN(buffer, count, type);
#define FIELDS_OPERANDS call.sides[INPUT] = EVEN(send, count, type); call.sides[OUTPUT] = EVEN(receive, count, type);
#define FIELDS_OPERANDS_V \
    call.sides[INPUT] = VARIED(send, counts, NULL, type); call.sides[OUTPUT] = VARIED(receive, counts, NULL, type);
#define FIELDS_SEND call.sides[INPUT] = EVEN(send, send_count, send_type);
#define FIELDS_SEND_V call.sides[INPUT] = VARIED(send, send_counts, send_offsets, send_type);
#define FIELDS_SEND_W call.sides[INPUT] = MIXED(send, send_counts, send_offsets, send_types);
#define FIELDS_SEND_ADDRESSED
#define FIELDS_RECEIVE call.sides[OUTPUT] = EVEN(receive, receive_count, receive_type);
#define FIELDS_RECEIVE_V call.sides[OUTPUT] = VARIED(receive, receive_counts, receive_offsets, receive_type);
#define FIELDS_RECEIVE_W call.sides[OUTPUT] = MIXED(receive, receive_counts, receive_offsets, receive_types);
#define FIELDS_RECEIVE_ADDRESSED

#define PARAMETERS(a, b, c) PARAMETERS_##a PARAMETERS_##b PARAMETERS_##c
#define ARGUMENTS(a, b, c) ARGUMENTS_##a ARGUMENTS_##b ARGUMENTS_##c
#define DECLARE_CALL(name, how, communicator, a, b, c) \
    struct call call; \
    call_begin(&call, COLLECTIVE_##name, how, communicator); \
    do { FIELDS_##a FIELDS_##b FIELDS_##c } while (0)
/* clang-format on */

#define DEFINE(Name, Iname, count_width, collective, a, b, c) \
    WRAP(Name, (PARAMETERS(a, b, c) MPI_Comm comm), (ARGUMENTS(a, b, c) comm)) \
    { \
        DECLARE_CALL(collective, count_width, comm, a, b, c); \
        int code = offload(&call); \
        if (code == FALLS_THROUGH) { \
            code = REAL(Name)(ARGUMENTS(a, b, c) comm); \
            recording_leave(); \
        } \
        return code; \
    } \
    WRAP(Iname, (PARAMETERS(a, b, c) MPI_Comm comm, MPI_Request * request), \
         (ARGUMENTS(a, b, c) comm, request)) \
    { \
        DECLARE_CALL(collective, count_width, comm, a, b, c); \
        const int code = offload_post(&call, request); \
        if (code != FALLS_THROUGH) \
            return code; \
        return offload_follow(&call, REAL(Iname)(ARGUMENTS(a, b, c) comm, request), request); \
    }

#define DEFINE_PERSISTENT(name, count_width, collective, a, b, c) \
    WRAP_NAMED(name, (PARAMETERS(a, b, c) MPI_Comm comm, MPI_Info info, MPI_Request * request), \
               (ARGUMENTS(a, b, c) comm, info, request)) \
    { \
        DECLARE_CALL(collective, count_width, comm, a, b, c); \
        persistent_begin(&call); \
        return persistent_adopt(&call, REAL_NAMED(name)(ARGUMENTS(a, b, c) comm, info, request), request); \
    }

#define COUNT int
#define OFFSET int
#define PLAIN(Name, Iname, ...) DEFINE(Name, Iname, COUNTS_INT, __VA_ARGS__)
FORM_OF_BARRIER(PLAIN)
FORMS_WITH_DATA(PLAIN)

/* Open MPI 5 has the persistent forms although it calls itself MPI 3. Open MPI 4 has them as an extension. */
#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
#define PERSISTENT(Name, Iname, ...) DEFINE_PERSISTENT(MPI_##Name##_init, COUNTS_INT, __VA_ARGS__)
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define PERSISTENT(Name, Iname, ...) DEFINE_PERSISTENT(MPIX_##Name##_init, COUNTS_INT, __VA_ARGS__)
#else
#define PERSISTENT(...)
#endif
FORM_OF_BARRIER(PERSISTENT)
FORMS_WITH_DATA(PERSISTENT)
#undef COUNT
#undef OFFSET

/* The large-count forms must be wrapped too, since one rank may call them where another calls the int
 * forms. */
#if MPI_VERSION >= 4
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define LARGE(Name, Iname, ...) \
    DEFINE(Name##_c, Iname##_c, COUNTS_LARGE, __VA_ARGS__) \
    DEFINE_PERSISTENT(MPI_##Name##_init_c, COUNTS_LARGE, __VA_ARGS__)
FORMS_WITH_DATA(LARGE)
#endif
