/* The shim's start and end. */
#pragma once

#include <mpi.h>
#include <pthread.h>

#include "proto/base/base.h"

enum tag {
    TAG_NEVER_SENT,
    TAG_PACKING,
};

struct job {
    bool is_running; /* between an MPI_Init that the shim saw and MPI_Finalize */
    bool offloads; /* every rank has a daemon */
    MPI_Comm comm; /* the shim's own copy of MPI_COMM_WORLD, which returns its errors */
    int rank;
    char name[80]; /* of MPI_COMM_WORLD's group */
};

extern struct job job;

/* Marks a thread that the program has given to MPI. Only that may make MPI progress, at any thread level. */
extern _Thread_local bool job_has_thread;

static inline bool job_enter(void)
{
    const bool outer = job_has_thread;
    job_has_thread = true;
    return outer;
}

static inline void job_exit(bool outer)
{
    job_has_thread = outer;
}

/* A group could not be made. One rank of its communicator says so. */
void job_complain(const char *sentence);

/* For a program that uses MPI while the shim is not running. Under COLLD_REQUIRE, ends the process if that is
 * because MPI was started without going through the shim. */
void job_check_bypass(void);

/* Starts a joinable thread that gets none of the program's signals. Returns false if it cannot. */
bool job_start_thread(pthread_t *thread, void *(*run)(void *), void *context);
