/* A non-blocking colld call, which the program sees as an MPI generalized request. */
#include "client/mpi/offload/operation.h"

#include <string.h>

#include "client/mpi/base/error.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/offload/submission.h"
#include "client/mpi/offload/traffic.h"
#include "client/mpi/offload/user_op.h"

/* MPI may hold its own lock in a callback, so MPI is never called under this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct operation *operations;
static _Atomic size_t live_count;

size_t operations_count(void)
{
    return live_count;
}

struct operation *operation_find(MPI_Request handle)
{
    struct operation *operation;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, operations, &handle, sizeof(handle), operation);
    pthread_mutex_unlock(&lock);
    return operation;
}

static bool is_external(const struct operation *operation)
{
    return operation->external != MPI_REQUEST_NULL;
}

static colld_status submit(struct operation *operation)
{
    if (is_external(operation))
        return user_op_check(&operation->call, operation->communicator, operation->external_bytes,
                             operation->sequence, &operation->request);
    return submission_run(&operation->translation, &operation->request);
}

static int error_of(const struct operation *operation, colld_status status, const char *text)
{
    operation->communicator->has_failed = true;
    return submission_error(&operation->call, operation->communicator, status, text);
}

/* May run on the backlog's thread, which must not call MPI. So a failure is only recorded. */
static void post_from_backlog(struct backlog_entry *entry)
{
    struct operation *operation = CONTAINER_OF(entry, struct operation, entry);

    operation->post_status = submit(operation);
    if (operation->post_status != COLLD_OK)
        operation->post_error = strdup(colld_last_error());
    operation->stage = operation->post_status == COLLD_OK ? STAGE_POSTED : STAGE_REFUSED;
}

/* The communicator's next call will overwrite its table of counts and offsets. */
static bool keep_counts(struct operation *operation)
{
    const size_t *shared = operation->communicator->table;
    const size_t bytes = 4 * (size_t)operation->communicator->size * sizeof(*shared);

    if (is_external(operation) || !collectives[operation->call.collective].varied)
        return true;
    operation->table = malloc(bytes);
    if (!operation->table)
        return false;
    memcpy(operation->table, shared, bytes);
    for (enum side side = INPUT; side < SIDES; side++) {
        struct operand *operand = &operation->translation.operands[side];
        if (operand->counts)
            operand->counts = operation->table + (operand->counts - shared);
        if (operand->offsets)
            operand->offsets = operation->table + (operand->offsets - shared);
    }
    return true;
}

int operation_post(struct operation *operation)
{
    struct backlog *backlog = &operation->communicator->backlog;

    if (!backlog_is_clear(backlog) && keep_counts(operation)) {
        operation->entry.post = post_from_backlog;
        backlog_add(backlog, &operation->entry);
        return MPI_SUCCESS;
    }

    const bool outer = job_enter();
    backlog_drain(backlog);
    const colld_status status = submit(operation);
    job_exit(outer);
    operation->stage = STAGE_POSTED;
    return status == COLLD_OK ? MPI_SUCCESS : error_of(operation, status, colld_last_error());
}

static void end_in_colld(struct operation *operation, colld_status status, const char *text)
{
    const int code = status == COLLD_OK ? MPI_SUCCESS : error_of(operation, status, text);

    operation->code = is_external(operation)
                          ? code
                          : communicator_first_error(operation->communicator,
                                                     translation_close(&operation->translation, code));
    operation->stage = is_external(operation) && code == MPI_SUCCESS ? STAGE_IN_MPI : STAGE_FINISHED;
}

static void await_mpi(struct operation *operation, int timeout_ms)
{
    int done = true;

    operation->code = timeout_ms ? REAL(Wait)(&operation->external, MPI_STATUS_IGNORE)
                                 : REAL(Test)(&operation->external, &done, MPI_STATUS_IGNORE);
    if (done || operation->code != MPI_SUCCESS) {
        traffic_count_requests(-1);
        operation->stage = STAGE_FINISHED;
    }
}

/* Takes it through as many stages as `timeout_ms` allows. */
static void await_end(struct operation *operation, int timeout_ms)
{
    for (bool first = true; operation->stage == STAGE_QUEUED && (first || timeout_ms); first = false)
        backlog_advance(&operation->communicator->backlog, timeout_ms ? BACKLOG_WAIT_MS : 0);

    if (operation->stage == STAGE_REFUSED)
        end_in_colld(operation, operation->post_status, operation->post_error ?: "out of memory");
    if (operation->stage == STAGE_POSTED) {
        const colld_status status = colld_wait(operation->request, timeout_ms);
        if (status != COLLD_PENDING)
            end_in_colld(operation, status, colld_last_error());
    }
    if (operation->stage == STAGE_IN_MPI)
        await_mpi(operation, timeout_ms);
}

void operation_advance(struct operation *operation, int timeout_ms)
{
    if (operation->stage == STAGE_FINISHED ||
        (timeout_ms ? pthread_mutex_lock : pthread_mutex_trylock)(&operation->advancing) != 0)
        return;

    const bool was_running = operation->stage != STAGE_FINISHED, outer = job_enter();
    await_end(operation, timeout_ms);
    job_exit(outer);
    const bool has_finished = was_running && operation->stage == STAGE_FINISHED;
    pthread_mutex_unlock(&operation->advancing);
    if (has_finished)
        PMPI_Grequest_complete(operation->handle);
}

static void operation_free(struct operation *operation)
{
    communicator_put(operation->communicator);
    free(operation->table);
    free(operation->post_error);
    free(operation);
}

void operation_unhold(struct operation *operation)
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
    live_count--;

    operation->is_released = true;
    if (!operation->is_held && operation->stage == STAGE_FINISHED)
        operation_free(operation);
    return MPI_SUCCESS;
}

static int cancel(UNUSED void *state, UNUSED int complete)
{
    return MPI_SUCCESS;
}

struct operation *operation_new(struct communicator *communicator, const struct call *call)
{
    struct operation *operation = calloc(1, sizeof(*operation));
    if (!operation ||
        PMPI_Grequest_start(query, release, cancel, operation, &operation->handle) != MPI_SUCCESS) {
        free(operation);
        return NULL;
    }

    pthread_mutex_init(&operation->advancing, NULL);
    operation->communicator = communicator;
    operation->call = *call;
    operation->external = MPI_REQUEST_NULL;
    communicator->references++;
    live_count++;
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
    if (!operation)
        return;
    MPI_Request handle = operation->handle;
    operation->stage = STAGE_FINISHED;
    PMPI_Grequest_complete(handle);
    REAL(Wait)(&handle, MPI_STATUS_IGNORE);
}
