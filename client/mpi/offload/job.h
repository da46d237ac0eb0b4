/* Starts and stops the shim, and holds its per-process state. */
#pragma once

#include <mpi.h>
#include <pthread.h>

#include "proto/shm/mpi_record.h"

enum tag {
    TAG_NEVER_SENT,
    TAG_PACKING,
};

struct job {
    bool is_running; /* between an MPI_Init that the shim saw and MPI_Finalize */
    bool watches; /* COLLD_MODE is watch */
    bool offloads; /* it is not, and every rank has a daemon */
    MPI_Comm comm; /* the shim's own copy of MPI_COMM_WORLD, which returns its errors */
    int rank;
    char name[JOB_NAME_BYTES]; /* of MPI_COMM_WORLD's group */
};

extern struct job job;

/* True while this thread is inside an MPI call that the program made. Only such a thread may call MPI to
 * make progress, whatever the thread level. */
extern _Thread_local bool job_has_thread;

/* Sets job_has_thread. Returns its previous value, for job_exit. */
static inline bool job_enter(void)
{
    const bool outer = job_has_thread;
    job_has_thread = true;
    return outer;
}

/* Restores job_has_thread to what job_enter returned. */
static inline void job_exit(bool outer)
{
    job_has_thread = outer;
}

/* Prints why a group could not be created, at most once per process. One rank of the communicator calls
 * it. */
void job_warn_no_group(const char *text);

/* Call when the program uses MPI while the shim is not running. Exits with an error if COLLD_REQUIRE is
 * set and MPI was started without going through the shim. */
void job_check_bypass(void);
