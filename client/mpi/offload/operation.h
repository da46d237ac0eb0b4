/* A non-blocking call in colld, which the program sees as a generalized request. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "client/mpi/offload/translation.h"

enum stage {
    STAGE_QUEUED, /* in the communicator's backlog */
    STAGE_POSTED,
    STAGE_REFUSED, /* at its post from the backlog */
    STAGE_IN_MPI, /* an external reduction that has been agreed on */
    STAGE_FINISHED,
};

struct operation {
    MPI_Request handle;
    UT_hash_handle hh;
    struct communicator *communicator;
    pthread_mutex_t advancing; /* several threads may ask for its status */
    _Atomic enum stage stage;
    colld_request *request;
    _Atomic int code;
    struct call call;
    struct translation translation;

    /* An external reduction has MPI's own request in place of a translation. */
    MPI_Request external;
    uint64_t sequence;

    struct backlog_entry entry;
    size_t *table; /* its own copy of the communicator's, if it is a v form that had to wait */
    colld_status refusal;
    char *refusal_sentence;

    /* A wait holds one that has failed, to give the error to the right communicator's handler. */
    bool is_held;
    bool is_released; /* by MPI, while held */
    int index;
    struct operation *next_held;
};

/* Copies `call`. NULL if out of memory. It is freed when the program has completed its request. */
struct operation *operation_new(struct communicator *communicator, const struct call *call);
/* For one that could not be posted. Accepts NULL. */
void operation_discard(struct operation *operation);

/* Once it has its translation or its external request: posts it, or queues it if there is no room. It blocks
 * only if there is no memory to queue it. Returns an MPI error code. */
int operation_post(struct operation *operation);

/* Those whose requests the program has not completed. */
size_t operations_count(void);
/* NULL for a request of MPI's own. */
struct operation *operation_find(MPI_Request handle);

/* Polls with 0, and waits with -1. Once the call has finished, MPI sees its request as complete. */
void operation_advance(struct operation *operation, int timeout_ms);

/* Ends a hold. */
void operation_let_go(struct operation *operation);
