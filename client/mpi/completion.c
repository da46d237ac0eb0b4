/* Wraps the MPI_Wait and MPI_Test family. Each function first advances the colld operations among its
 * requests. It then calls MPI, which sees those operations as generalized requests. */
#include <sched.h>

#include "client/mpi/base/error.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/offload/operation.h"
#include "client/mpi/offload/persistent.h"
#include "client/mpi/offload/traffic.h"

#define POLL 0
#define WAIT (-1)

/* Lasts until the function returns. */
#define SUBSTITUTE(count, requests) \
    CLEANUP(substitutes) UNUSED const struct substitutes substitutes = persistent_substitute(count, requests)

struct batch {
    bool outer;
    struct operation *failed; /* last first */
    const MPI_Request *requests;
    int count, active;
};

static struct batch batch_open(int count, const MPI_Request *requests, int timeout_ms)
{
    struct batch batch = {job_enter(), NULL, requests, count, traffic_count_active(count, requests)};

    for (int i = 0; requests && operations_count() && i < count; i++) {
        struct operation *operation = operation_find(requests[i]);
        if (!operation)
            continue;
        operation_advance(operation, timeout_ms);
        if (operation->code != MPI_SUCCESS && !operation->is_held) {
            operation->is_held = true;
            operation->index = i;
            operation->next_held = TAKE(batch.failed);
            batch.failed = operation;
        }
    }
    return batch;
}

/* The statuses of a function that completes several requests. Without `indices`, each request has its own. */
struct outcomes {
    MPI_Status *statuses;
    int count;
    const int *indices;
};

static void note_error(const struct outcomes *outcomes, const struct operation *operation, int code_so_far)
{
    for (int i = 0; outcomes->statuses != MPI_STATUSES_IGNORE && i < outcomes->count; i++) {
        if ((outcomes->indices ? outcomes->indices[i] : i) == operation->index)
            outcomes->statuses[i].MPI_ERROR = operation->code;
        else if (code_so_far == MPI_SUCCESS)
            outcomes->statuses[i].MPI_ERROR = MPI_SUCCESS;
    }
}

/* Call after MPI's function has returned `code`. Raises the first error among the operations that it
 * completed, and returns the code for the program. */
static int batch_close(const struct batch *batch, int code, const struct outcomes *outcomes)
{
    MPI_Comm comm = MPI_COMM_NULL;
    int error = MPI_SUCCESS;

    job_exit(batch->outer);
    if (batch->active)
        traffic_count_requests(traffic_count_active(batch->count, batch->requests) - batch->active);
    for (struct operation *operation = batch->failed, *next; operation; operation = next) {
        next = operation->next_held;
        if (operation->is_released) {
            comm = operation->communicator->comm;
            error = operation->code;
            if (outcomes)
                note_error(outcomes, operation, code);
            code = outcomes ? MPI_ERR_IN_STATUS : error;
        }
        operation_unhold(operation);
    }
    error_raise(comm, error);
    return code;
}

/* Returns true if a running colld operation is one of several active requests. Neither library can sleep
 * until any one of those completes, so both must be polled. */
static bool needs_polling(int count, const MPI_Request *requests)
{
    int running = 0, active = 0;

    for (int i = 0; requests && operations_count() && i < count; i++) {
        const struct operation *operation = operation_find(requests[i]);
        active += requests[i] != MPI_REQUEST_NULL;
        running += operation && operation->stage != STAGE_FINISHED;
    }
    return running && active > 1;
}

/* One of MPI's own requests in an MPI_Waitall, which may complete before the rest. */
struct native {
    int index, is_complete;
    MPI_Status status;
};

/* Returns true if any is still running. */
static bool test_natives(struct native *natives, int count, MPI_Request *requests)
{
    bool running = false;
    for (struct native *native = natives; native < natives + count; native++) {
        if (native->is_complete)
            continue;
        const int code = PMPI_Test(&requests[native->index], &native->is_complete, &native->status);
        native->status.MPI_ERROR = code;
        native->is_complete |= code != MPI_SUCCESS;
        running |= !native->is_complete;
    }
    return running;
}

/* Polls colld's and MPI's requests until all of one kind have finished. Other ranks may reach their colld
 * calls only after MPI's requests progress, and a file request progresses only when it is tested.
 * MPI_Testall is avoided because in MPICH 4.0 it fails on a persistent collective. Returns the number of
 * `natives`. */
static int poll_both_kinds(int count, MPI_Request *requests, struct native *natives)
{
    int found = 0;
    for (int i = 0; i < count; i++)
        if (requests[i] != MPI_REQUEST_NULL && !operation_find(requests[i]))
            natives[found++] = (struct native){.index = i};

    for (int own = 0; own < count && test_natives(natives, found, requests); sched_yield()) {
        for (struct operation *operation; own < count; own++) {
            if (!(operation = operation_find(requests[own])))
                continue;
            operation_advance(operation, POLL);
            if (operation->stage != STAGE_FINISHED)
                break;
        }
    }
    return found;
}

/* MPI_Waitall gives an empty status to requests that polling had already completed. This puts their real
 * statuses back, and returns `code` updated with their errors. */
static int restore_statuses(const struct native *natives, int found, int code,
                            const struct outcomes *outcomes)
{
    const bool ignored = outcomes->statuses == MPI_STATUSES_IGNORE;

    for (int i = 0; !ignored && found && code == MPI_SUCCESS && i < outcomes->count; i++)
        outcomes->statuses[i].MPI_ERROR = MPI_SUCCESS;
    for (const struct native *native = natives; native < natives + found; native++) {
        if (native->is_complete && !ignored)
            outcomes->statuses[native->index] = native->status;
        if (native->is_complete && native->status.MPI_ERROR != MPI_SUCCESS)
            code = MPI_ERR_IN_STATUS;
    }
    return code;
}

WRAP(Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status))
{
    request = persistent_current(request);
    const struct batch batch = batch_open(1, &request, POLL);
    return batch_close(&batch, REAL(Request_get_status)(request, flag, status), NULL);
}

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
/* The array is the program's and is constant, so the substitutes go into a copy. */
#define GET_STATUSES(Name, parameters, arguments) \
    WRAP(Name, (int count, const MPI_Request requests[], SPREAD parameters), \
         (count, requests, SPREAD arguments)) \
    { \
        CLEANUP(free) \
        MPI_Request *current = requests && count > 0 ? calloc((size_t)count, sizeof(MPI_Request)) : NULL; \
        for (int i = 0; current && i < count; i++) \
            current[i] = persistent_current(requests[i]); \
        const MPI_Request *asked = current ?: requests; \
        const struct batch batch = batch_open(count, asked, POLL); \
        return batch_close(&batch, REAL(Name)(count, asked, SPREAD arguments), NULL); \
    }

GET_STATUSES(Request_get_status_any, (int *index, int *flag, MPI_Status *status), (index, flag, status))
GET_STATUSES(Request_get_status_all, (int *flag, MPI_Status *statuses), (flag, statuses))
GET_STATUSES(Request_get_status_some, (int *completed, int *indices, MPI_Status *statuses),
             (completed, indices, statuses))
#endif

WRAP(Test, (MPI_Request * request, int *flag, MPI_Status *status), (request, flag, status))
{
    SUBSTITUTE(1, request);
    const struct batch batch = batch_open(1, request, POLL);
    return batch_close(&batch, REAL(Test)(request, flag, status), NULL);
}

WRAP(Wait, (MPI_Request * request, MPI_Status *status), (request, status))
{
    SUBSTITUTE(1, request);
    const struct batch batch = batch_open(1, request, WAIT);
    return batch_close(&batch, BLOCK(Wait, REAL(Wait)(request, status)), NULL);
}

WRAP(Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
     (count, requests, index, flag, status))
{
    SUBSTITUTE(count, requests);
    const struct batch batch = batch_open(count, requests, POLL);
    return batch_close(&batch, REAL(Testany)(count, requests, index, flag, status), NULL);
}

WRAP(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status),
     (count, requests, index, status))
{
    SUBSTITUTE(count, requests);
    for (int flag; needs_polling(count, requests); sched_yield()) {
        const int code = PMPI_Testany(count, requests, index, &flag, status);
        if (code != MPI_SUCCESS || flag)
            return code;
    }
    const struct batch batch = batch_open(count, requests, WAIT);
    return batch_close(&batch, BLOCK(Waitany, REAL(Waitany)(count, requests, index, status)), NULL);
}

WRAP(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]),
     (count, requests, flag, statuses))
{
    SUBSTITUTE(count, requests);
    const struct batch batch = batch_open(count, requests, POLL);
    return batch_close(&batch, REAL(Testall)(count, requests, flag, statuses),
                       &(struct outcomes){statuses, count, NULL});
}

WRAP(Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]), (count, requests, statuses))
{
    SUBSTITUTE(count, requests);
    const struct outcomes outcomes = {statuses, count, NULL};
    CLEANUP(free)
    struct native *natives = needs_polling(count, requests) ? malloc((size_t)count * sizeof(*natives)) : NULL;
    const int found = natives ? poll_both_kinds(count, requests, natives) : 0;

    const struct batch batch = batch_open(count, requests, WAIT);
    const int code = batch_close(&batch, BLOCK(Waitall, REAL(Waitall)(count, requests, statuses)), &outcomes);
    return natives ? restore_statuses(natives, found, code, &outcomes) : code;
}

WRAP(Testsome, (int count, MPI_Request requests[], int *completed, int indices[], MPI_Status statuses[]),
     (count, requests, completed, indices, statuses))
{
    SUBSTITUTE(count, requests);
    const struct batch batch = batch_open(count, requests, POLL);
    const int code = REAL(Testsome)(count, requests, completed, indices, statuses);
    return batch_close(&batch, code, &(struct outcomes){statuses, completed ? *completed : 0, indices});
}

WRAP(Waitsome, (int count, MPI_Request requests[], int *completed, int indices[], MPI_Status statuses[]),
     (count, requests, completed, indices, statuses))
{
    SUBSTITUTE(count, requests);
    for (; needs_polling(count, requests); sched_yield()) {
        const int code = PMPI_Testsome(count, requests, completed, indices, statuses);
        if (code != MPI_SUCCESS || *completed)
            return code;
    }
    const struct batch batch = batch_open(count, requests, WAIT);
    const int code = BLOCK(Waitsome, REAL(Waitsome)(count, requests, completed, indices, statuses));
    return batch_close(&batch, code, &(struct outcomes){statuses, completed ? *completed : 0, indices});
}

/* A request that is freed before it has completed stays counted, since its end cannot be seen. Watch mode
 * does not ask, since that could run a callback of the program's. */
WRAP(Request_free, (MPI_Request * request), (request))
{
    int is_complete = false;

    /* The standard forbids freeing an active persistent collective. Its buffers must not be written
     * afterwards. */
    if (request && persistent_current(*request) != *request)
        PMPI_Wait(request, MPI_STATUS_IGNORE);
    const bool is_collective = request && persistent_free(*request);

    if (request && !is_collective && !job.watches && traffic_count_active(1, request))
        REAL(Request_get_status)(*request, &is_complete, MPI_STATUS_IGNORE);
    traffic_count_requests(-is_complete);
    return REAL(Request_free)(request);
}
