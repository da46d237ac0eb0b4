/* A non-blocking call in colld, which the program sees as a generalized request. */
#include "client/mpi/operation.h"

#include <pthread.h>
#include <stdatomic.h>

#include "client/mpi/error.h"
#include "client/mpi/job.h"

/* MPI may hold its own lock in a callback, so MPI is never called under this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct operation *operations;
static _Atomic size_t living;

bool operations_exist(void)
{
    return living > 0;
}

struct operation *operation_find(MPI_Request handle)
{
    struct operation *operation;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, operations, &handle, sizeof(handle), operation);
    pthread_mutex_unlock(&lock);
    return operation;
}

/* Says whether that has finished it. */
static bool await_call(struct operation *operation, int timeout_ms)
{
    const bool outer = job_enter();
    const colld_status status = colld_wait(operation->request, timeout_ms);
    job_exit(outer);
    if (status == COLLD_PENDING)
        return false;

    operation->code = translation_close(&operation->translation, error_of_status(status));
    operation->request = NULL;
    return true;
}

void operation_advance(struct operation *operation, int timeout_ms)
{
    if (!operation->request ||
        (timeout_ms ? pthread_mutex_lock : pthread_mutex_trylock)(&operation->advancing) != 0)
        return;

    const bool finished = operation->request && await_call(operation, timeout_ms);
    pthread_mutex_unlock(&operation->advancing);
    if (finished)
        PMPI_Grequest_complete(operation->handle);
}

static void operation_free(struct operation *operation)
{
    communicator_put(operation->communicator);
    free(operation);
}

void operation_let_go(struct operation *operation)
{
    operation->is_held = false;
    if (operation->is_released)
        operation_free(operation);
}

static int query(void *state, MPI_Status *status)
{
    const struct operation *operation = state;

    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, false);
    return operation->is_held ? MPI_SUCCESS : operation->code;
}

/* A program must not free the request of a collective. If it does, colld may still write to the operation. */
static int release(void *state)
{
    struct operation *operation = state;

    pthread_mutex_lock(&lock);
    if (operation->hh.tbl)
        HASH_DELETE(hh, operations, operation);
    pthread_mutex_unlock(&lock);
    living--;

    operation->is_released = true;
    if (!operation->is_held && !operation->request)
        operation_free(operation);
    return MPI_SUCCESS;
}

static int cancel(UNUSED void *state, UNUSED int complete)
{
    return MPI_SUCCESS;
}

#ifdef MPICH
/* MPICH's mpi_f08 posts through the shim, and waits past it. */
static int poll_bypassed(void *state, UNUSED MPI_Status *status)
{
    if (!job_has_thread)
        operation_advance(state, 1);
    return MPI_SUCCESS;
}

static int wait_bypassed(int count, void **states, UNUSED double timeout, UNUSED MPI_Status *status)
{
    for (int i = 0; i < count; i++)
        operation_advance(states[i], -1);
    return MPI_SUCCESS;
}

static int start_request(struct operation *operation)
{
    return PMPIX_Grequest_start(query, release, cancel, poll_bypassed, wait_bypassed, operation,
                                &operation->handle);
}
#else
static int start_request(struct operation *operation)
{
    return PMPI_Grequest_start(query, release, cancel, operation, &operation->handle);
}
#endif

struct operation *operation_new(struct communicator *communicator)
{
    struct operation *operation = calloc(1, sizeof(*operation));
    if (!operation || start_request(operation) != MPI_SUCCESS) {
        free(operation);
        return NULL;
    }

    pthread_mutex_init(&operation->advancing, NULL);
    operation->communicator = communicator;
    communicator->references++;
    living++;
    pthread_mutex_lock(&lock);
    HASH_ADD(hh, operations, handle, sizeof(operation->handle), operation);
    const bool added = operation->hh.tbl;
    pthread_mutex_unlock(&lock);

    if (!added)
        operation_discard(TAKE(operation));
    return operation;
}

void operation_discard(struct operation *operation)
{
    MPI_Request handle = operation->handle;
    PMPI_Grequest_complete(handle);
    PMPI_Wait(&handle, MPI_STATUS_IGNORE);
}
