/* Wraps the blocking functions that are not collective, only to record that a thread is in one. */
#include "client/mpi/base/wrap.h"

/* clang-format off */
#define NOTED(Name, suffix, parameters, arguments, to, from) \
    WRAP(Name##suffix, parameters, arguments) \
    { \
        return BLOCK_FOR_PEERS(Name, comm, to, from, REAL(Name##suffix) arguments); \
    }

#define SEND(Name, suffix, Count) \
    NOTED(Name, suffix, (const void *buf, Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm), \
          (buf, count, datatype, dest, tag, comm), activity_peer(dest, tag), NO_PEER)

/* The functions that MPI 4 has in a second, large-count form. */
#define FORMS_WITH_COUNTS(suffix, Count) \
    SEND(Send, suffix, Count) \
    SEND(Ssend, suffix, Count) \
    SEND(Rsend, suffix, Count) \
    NOTED(Recv, suffix, \
          (void *buf, Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status), \
          (buf, count, datatype, source, tag, comm, status), NO_PEER, activity_peer(source, tag)) \
    NOTED(Sendrecv, suffix, \
          (const void *sendbuf, Count sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, \
           Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status *status), \
          (sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm, status), \
          activity_peer(dest, sendtag), activity_peer(source, recvtag)) \
    NOTED(Sendrecv_replace, suffix, \
          (void *buf, Count count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, \
           MPI_Comm comm, MPI_Status *status), \
          (buf, count, datatype, dest, sendtag, source, recvtag, comm, status), \
          activity_peer(dest, sendtag), activity_peer(source, recvtag)) \
    WRAP(Mrecv##suffix, (void *buf, Count count, MPI_Datatype type, MPI_Message *message, MPI_Status *status), \
         (buf, count, type, message, status)) \
    { \
        return BLOCK(Mrecv, REAL(Mrecv##suffix)(buf, count, type, message, status)); \
    }

FORMS_WITH_COUNTS(, int)
#if MPI_VERSION >= 4
FORMS_WITH_COUNTS(_c, MPI_Count)
#endif

NOTED(Probe, , (int source, int tag, MPI_Comm comm, MPI_Status *status), (source, tag, comm, status),
      NO_PEER, activity_peer(source, tag))
NOTED(Mprobe, , (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
      (source, tag, comm, message, status), NO_PEER, activity_peer(source, tag))
/* clang-format on */

WRAP(Win_fence, (int assertion, MPI_Win win), (assertion, win))
{
    return BLOCK(Win_fence, REAL(Win_fence)(assertion, win));
}
