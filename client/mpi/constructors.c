/* Wraps the communicator constructors and destructors, and MPI_Comm_set_name. A blocking constructor creates
 * the colld group at once, so that a non-blocking collective never has to. */
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/communicator.h"
#include "client/mpi/offload/traffic.h"
#include "client/mpi/record/recording.h"

/* Some MPIs build one constructor from another, so the communicator may have its group already. */
static int finish(int code, const MPI_Comm *made)
{
    if (code == MPI_SUCCESS)
        communicator_find(*made, true);
    recording_leave();
    return code;
}

/* `addition` records `*made`, and may use `parent` and `origin`. */
#define DERIVED(Name, parameters, arguments, addition) \
    WRAP(Name, (SPREAD parameters, MPI_Comm * made), (SPREAD arguments, made)) \
    { \
        const struct recorded_comm *parent = recording_add_function(FUNCTION_##Name, comm, true); \
        UNUSED const uint64_t origin = comm_origin(parent); \
        const int code = REAL(Name)(SPREAD arguments, made); \
        if (code == MPI_SUCCESS) \
            (addition); \
        return finish(code, made); \
    }
#define COPY(Name, parameters, arguments) \
    DERIVED(Name, parameters, arguments, comms_add_copy(*made, parent, origin))
#define CONSTRUCTOR(Name, parameters, arguments) \
    DERIVED(Name, parameters, arguments, comms_add(*made, origin))

/* For a constructor whose new communicator has no parent. It is collective over `over`, or only over its
 * ranks. */
#define PARENTLESS(Name, parameters, arguments, over, tag) \
    WRAP(Name, (SPREAD parameters, MPI_Comm * made), (SPREAD arguments, made)) \
    { \
        recording_add_function(FUNCTION_##Name, over, true); \
        const uint64_t ticket = comms_begin_parentless(); \
        const int code = REAL(Name)(SPREAD arguments, made); \
        if (code == MPI_SUCCESS) \
            comms_end_parentless(ticket, *made, tag); \
        else \
            comms_end_parentless(ticket, MPI_COMM_NULL, 0); \
        return finish(code, made); \
    }

COPY(Comm_dup, (MPI_Comm comm), (comm))
COPY(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int key), (comm, color, key))
CONSTRUCTOR(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info), (comm, type, key, info))
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high), (comm, high))
CONSTRUCTOR(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder),
            (comm, count, sizes, periods, reorder))
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept))
CONSTRUCTOR(Graph_create, (MPI_Comm comm, int count, const int ends[], const int edges[], int reorder),
            (comm, count, ends, edges, reorder))
CONSTRUCTOR(Dist_graph_create,
            (MPI_Comm comm, int count, const int sources[], const int degrees[], const int targets[],
             const int weights[], MPI_Info info, int reorder),
            (comm, count, sources, degrees, targets, weights, info, reorder))
CONSTRUCTOR(Dist_graph_create_adjacent,
            (MPI_Comm comm, int in, const int sources[], const int in_weights[], int out, const int targets[],
             const int out_weights[], MPI_Info info, int reorder),
            (comm, in, sources, in_weights, out, targets, out_weights, info, reorder))
/* Only the leaders' tags count, so the other ranks may pass any. */
PARENTLESS(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag),
           (comm, leader, bridge, remote_leader, tag), comm, 0)
PARENTLESS(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag), MPI_COMM_NULL,
           (uint64_t)tag)
#if MPI_VERSION >= 4
PARENTLESS(Comm_create_from_group, (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler),
           (group, tag, info, handler), MPI_COMM_NULL, record_hash_text(0, tag))
#endif

WRAP(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request))
{
    const struct recorded_comm *parent = recording_add_function(FUNCTION_Comm_idup, comm, false);
    const uint64_t origin = comm_origin(parent);
    const int code = REAL(Comm_idup)(comm, made, request);
    if (code == MPI_SUCCESS) {
        comms_add_copy(*made, parent, origin);
        traffic_count_requests(1);
    }
    return code;
}

ON_SUCCESS(Comm_set_name, (MPI_Comm comm, const char *name), (comm, name), comms_set_label(comm, name))

WRAP(Comm_free, (MPI_Comm * comm), (comm))
{
    return communicator_destroy(comm, REAL(Comm_free));
}

WRAP(Comm_disconnect, (MPI_Comm * comm), (comm))
{
    return communicator_destroy(comm, REAL(Comm_disconnect));
}
