/* Drives MPI's progress while a rank waits in colld. */
#include "client/mpi/offload/traffic.h"

#include <stdatomic.h>

#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/offload/operation.h"

/* A waiting rank yields its core between bursts of polls, and a yield takes longer than MPI needs to
 * answer a message. */
#define POLLS_IN_A_ROW 16

static _Atomic long open_windows;

void traffic_poll(UNUSED void *context)
{
    if (!job_has_thread)
        return;

    const bool is_busy = open_windows > 0 || record->has_untracked_requests ||
                         record->open_requests > (long)operations_count();
    for (int polls = is_busy ? POLLS_IN_A_ROW : 1, found; polls > 0; polls--)
        PMPI_Iprobe(MPI_ANY_SOURCE, TAG_NEVER_SENT, job.comm, &found, MPI_STATUS_IGNORE);
    if (is_busy)
        colld_stay_awake();
}

/* Generalized requests are seen only as they complete. */
void traffic_count_requests(int change)
{
    if (change && atomic_fetch_add(&record->open_requests, change) + change < 0)
        record->open_requests = 0;
}

int traffic_count_active(int count, const MPI_Request *requests)
{
    int active = 0;
    for (int i = requests && record->open_requests ? count : 0; i-- > 0;)
        active += requests[i] != MPI_REQUEST_NULL;
    return active;
}

void traffic_note_untracked(void)
{
    record->has_untracked_requests = true;
}

#define REQUEST(Name, parameters, arguments) \
    ON_SUCCESS(Name, (SPREAD parameters, MPI_Request * request), (SPREAD arguments, request), \
               record->open_requests++)
#define WINDOW(Name, parameters, arguments) \
    ON_SUCCESS(Name, (SPREAD parameters, MPI_Win * win), (SPREAD arguments, win), open_windows++)

/* clang-format off */
#define MESSAGE(Name, Buffer, Count) \
    REQUEST(Name, (Buffer buf, Count count, MPI_Datatype datatype, int peer, int tag, MPI_Comm comm), \
            (buf, count, datatype, peer, tag, comm))
#define ALLOCATED_WINDOW(Name, Unit) \
    WINDOW(Name, (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base), (size, unit, info, comm, base))
#define REMOTE_ACCESS(Name, Buffer, Count, parameters, arguments) \
    REQUEST(Name, (Buffer buf, Count count, MPI_Datatype type, int rank, MPI_Aint offset, Count remote_count, \
                   MPI_Datatype remote_type, SPREAD parameters), \
            (buf, count, type, rank, offset, remote_count, remote_type, SPREAD arguments))
#define FILE_ACCESS(Name, Buffer, Count) \
    REQUEST(Name, (MPI_File file, Buffer buf, Count count, MPI_Datatype type), (file, buf, count, type))
#define FILE_ACCESS_AT(Name, Buffer, Count) \
    REQUEST(Name, (MPI_File file, MPI_Offset offset, Buffer buf, Count count, MPI_Datatype type), \
            (file, offset, buf, count, type))
#define FILE_ACCESSES(stem, suffix, Buffer, Count) \
    FILE_ACCESS(stem##suffix, Buffer, Count) \
    FILE_ACCESS(stem##_all##suffix, Buffer, Count) \
    FILE_ACCESS(stem##_shared##suffix, Buffer, Count) \
    FILE_ACCESS_AT(stem##_at##suffix, Buffer, Count) \
    FILE_ACCESS_AT(stem##_at_all##suffix, Buffer, Count)

/* The functions that MPI 4 has in a second, large-count form. */
#define FORMS_WITH_COUNTS(suffix, Count, Unit) \
    MESSAGE(Isend##suffix, const void *, Count) \
    MESSAGE(Ibsend##suffix, const void *, Count) \
    MESSAGE(Irsend##suffix, const void *, Count) \
    MESSAGE(Issend##suffix, const void *, Count) \
    MESSAGE(Irecv##suffix, void *, Count) \
    REQUEST(Imrecv##suffix, (void *buf, Count count, MPI_Datatype type, MPI_Message *message), \
            (buf, count, type, message)) \
    REMOTE_ACCESS(Rput##suffix, const void *, Count, (MPI_Win win), (win)) \
    REMOTE_ACCESS(Rget##suffix, void *, Count, (MPI_Win win), (win)) \
    REMOTE_ACCESS(Raccumulate##suffix, const void *, Count, (MPI_Op op, MPI_Win win), (op, win)) \
    REQUEST(Rget_accumulate##suffix, \
            (const void *buf, Count count, MPI_Datatype type, void *old, Count old_count, MPI_Datatype old_type, \
             int rank, MPI_Aint offset, Count remote_count, MPI_Datatype remote_type, MPI_Op op, MPI_Win win), \
            (buf, count, type, old, old_count, old_type, rank, offset, remote_count, remote_type, op, win)) \
    FILE_ACCESSES(File_iread, suffix, void *, Count) \
    FILE_ACCESSES(File_iwrite, suffix, const void *, Count) \
    ON_SUCCESS(Buffer_attach##suffix, (void *buffer, Count size), (buffer, size), traffic_note_untracked()) \
    WINDOW(Win_create##suffix, (void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm), \
           (base, size, unit, info, comm)) \
    ALLOCATED_WINDOW(Win_allocate##suffix, Unit) \
    ALLOCATED_WINDOW(Win_allocate_shared##suffix, Unit)

#define EXCHANGES(suffix, Count) \
    REQUEST(Isendrecv##suffix, \
            (const void *out, Count out_count, MPI_Datatype out_type, int to, int out_tag, \
             void *in, Count in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm), \
            (out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm)) \
    REQUEST(Isendrecv_replace##suffix, \
            (void *buf, Count count, MPI_Datatype type, int to, int out_tag, int from, int in_tag, MPI_Comm comm), \
            (buf, count, type, to, out_tag, from, in_tag, comm))

FORMS_WITH_COUNTS(, int, int)
#if MPI_VERSION >= 4
FORMS_WITH_COUNTS(_c, MPI_Count, MPI_Aint)
EXCHANGES(, int)
EXCHANGES(_c, MPI_Count)
#endif

WINDOW(Win_create_dynamic, (MPI_Info info, MPI_Comm comm), (info, comm))
ON_SUCCESS(Win_free, (MPI_Win *win), (win), open_windows--)
/* clang-format on */
