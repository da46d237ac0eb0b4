/* A non-blocking call in colld, which the program sees as a generalized request. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "client/mpi/translation.h"

struct operation {
    MPI_Request handle;
    UT_hash_handle hh;
    struct communicator *communicator;
    pthread_mutex_t advancing; /* several threads may ask for its status */
    colld_request *_Atomic request; /* NULL once it has finished */
    _Atomic int code;
    struct translation translation;

    /* A wait holds one that has failed, to give the error to the right communicator's handler. */
    bool is_held;
    bool is_released; /* by MPI, while held */
    int index;
    struct operation *next_held;
};

/* NULL if out of memory. It is freed when the program has completed its request. */
struct operation *operation_new(struct communicator *communicator);
/* For one that could not be posted. */
void operation_discard(struct operation *operation);

bool operations_exist(void);
/* NULL for a request of MPI's own. */
struct operation *operation_find(MPI_Request handle);

/* Waits as colld_wait does. Once the call has finished, MPI sees its request as complete. */
void operation_advance(struct operation *operation, int timeout_ms);

/* Ends a hold. */
void operation_let_go(struct operation *operation);
