/* Wraps the blocking communicator constructors, and the destructors. A constructor creates the colld group
 * at once, so that a non-blocking collective never has to. */
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/communicator.h"

/* Some MPIs build one constructor from another, so the communicator may have its group already. */
#define CONSTRUCTOR(Name, parameters, arguments) \
    WATCH(Name, (SPREAD parameters, MPI_Comm * made), (SPREAD arguments, made), \
          communicator_find(*made, true))

CONSTRUCTOR(Comm_dup, (MPI_Comm comm), (comm))
CONSTRUCTOR(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info), (comm, info))
CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CONSTRUCTOR(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag))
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
#if MPI_VERSION >= 4
CONSTRUCTOR(Comm_create_from_group, (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler),
            (group, tag, info, handler))
#endif

WRAP(Comm_free, (MPI_Comm * comm), (comm))
{
    return communicator_destroy(comm, REAL(Comm_free));
}

WRAP(Comm_disconnect, (MPI_Comm * comm), (comm))
{
    return communicator_destroy(comm, REAL(Comm_disconnect));
}
