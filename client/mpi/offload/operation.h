/* A non-blocking colld call, which the program sees as an MPI generalized request.
 *
 * An operation goes from QUEUED to POSTED to FINISHED. It is REFUSED instead of POSTED if its post from
 * the backlog fails. An external reduction passes through IN_MPI after POSTED. */
#pragma once

#include <pthread.h>
#include <uthash.h>

#include "client/mpi/offload/translation.h"

enum stage {
    STAGE_QUEUED, /* in the communicator's backlog */
    STAGE_POSTED,
    STAGE_REFUSED, /* its post from the backlog failed */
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
    size_t external_bytes;
    uint64_t sequence;

    struct backlog_entry entry;
    size_t *table; /* its own copy of the communicator's, if it is a v form that had to wait */
    colld_status post_status;
    char *post_error;

    /* A wait keeps a failed operation alive, to raise the error on the right communicator. */
    bool is_held;
    bool is_released; /* by MPI, while held */
    int index;
    struct operation *next_held;
};

/* Creates an operation with a copy of `call` and a reference to the communicator. Returns NULL if out of
 * memory. It is freed when the program completes its request. */
struct operation *operation_new(struct communicator *communicator, const struct call *call);

/* Frees an operation that could not be posted, and its request. Does nothing for NULL. */
void operation_discard(struct operation *operation);

/* Posts the operation, or queues it if there is no room. Set its translation or external request first.
 * Blocks only if there is no memory to queue it. Returns an MPI error code. */
int operation_post(struct operation *operation);

/* Returns the number of operations whose requests the program has not completed. */
size_t operations_count(void);

/* Returns the operation behind a request, or NULL if the request is MPI's own. Thread-safe. */
struct operation *operation_find(MPI_Request handle);

/* Polls the operation if `timeout_ms` is 0, or waits for it if -1. When it finishes, marks its MPI request
 * complete. */
void operation_advance(struct operation *operation, int timeout_ms);

/* Clears `is_held`, and frees the operation if MPI has released it meanwhile. */
void operation_unhold(struct operation *operation);
