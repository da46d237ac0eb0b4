/* Persistent collectives. */
#include "client/mpi/offload/persistent.h"

#include <string.h>
#include <uthash.h>

#include "client/mpi/base/error.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/offload.h"
#include "client/mpi/offload/traffic.h"
#include "client/mpi/offload/translation.h"
#include "client/mpi/record/recording.h"

/* A process's further requests are left to MPI, so that they do not use up the user's groups. */
#define GROUPS_MAX 128

struct persistent {
    MPI_Request handle;
    UT_hash_handle hh;
    struct decision decision; /* its communicator is the request's own, or NULL if it is not offloaded */

    struct communicator *parent; /* the program's */
    struct call call; /* with copies of its arrays and derived types */
    struct side_copy {
        void *counts, *displacements;
        MPI_Datatype *types;
        int type_count;
    } copies[SIDES];
    MPI_Request active; /* MPI_REQUEST_NULL between a wait and the next start */

    MPI_Request *place; /* in the array where it has been replaced */
    struct persistent *next_replaced;
};

/* MPI is never called under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct persistent *table;
static _Atomic size_t live_count, group_count;

static struct persistent *find(MPI_Request handle)
{
    struct persistent *persistent = NULL;
    if (live_count) {
        pthread_mutex_lock(&lock);
        HASH_FIND(hh, table, &handle, sizeof(handle), persistent);
        pthread_mutex_unlock(&lock);
    }
    return persistent;
}

static bool is_offloaded(const struct persistent *persistent)
{
    return persistent && persistent->decision.communicator;
}

static void destroy(struct persistent *persistent)
{
    if (!persistent)
        return;
    for (struct side_copy *copy = persistent->copies; copy < persistent->copies + SIDES; copy++) {
        for (int i = 0; i < copy->type_count; i++)
            datatype_release(copy->types[i]);
        free(copy->types);
        free(copy->counts);
        free(copy->displacements);
    }
    if (is_offloaded(persistent)) {
        communicator_put(persistent->decision.communicator);
        communicator_put(persistent->parent);
        group_count--;
    }
    free(persistent);
}

static bool copy_array(const void **array, size_t bytes, void **copy)
{
    if (*array && !(*copy = malloc(bytes)))
        return false;
    if (*array)
        *array = memcpy(*copy, *array, bytes);
    return true;
}

/* The program may free a type at once, and a Fortran binding may free the arrays. */
static bool copy_side(struct persistent *persistent, enum side side, int size)
{
    struct message *message = &persistent->call.sides[side];
    struct side_copy *copy = &persistent->copies[side];
    const size_t bytes =
        (size_t)size * (persistent->call.count_width == COUNTS_LARGE ? sizeof(MPI_Count) : sizeof(int));
    const int type_count = message->types ? size : 1;

    if (!copy_array(&message->counts, bytes, &copy->counts) ||
        !copy_array(&message->displacements, bytes, &copy->displacements) ||
        !(copy->types = calloc((size_t)type_count, sizeof(MPI_Datatype))))
        return false;
    for (; copy->type_count < type_count; copy->type_count++) {
        const int index = copy->type_count;
        const bool is_empty = message->types ? !call_number(&persistent->call, message->counts, index)
                                             : !message->counts && !message->count;
        if (datatype_hold(is_empty ? MPI_DATATYPE_NULL : message_type(message, index), &copy->types[index]) !=
            MPI_SUCCESS)
            return false;
    }
    message->type = copy->types[0];
    message->types = message->types ? copy->types : NULL;
    return true;
}

static bool copy_call(struct persistent *persistent, const struct call *call,
                      const struct communicator *parent)
{
    persistent->call = *call;
    for (enum side side = INPUT; side < SIDES; side++)
        if (translation_reads_side(call, parent->rank, side) && !copy_side(persistent, side, parent->size))
            return false;
    return true;
}

/* Every rank asks for the group, and there is none if one objects. So ranks that disagree on the op still
 * make the same calls. */
static struct communicator *form_group(struct persistent *persistent, const struct call *call,
                                       struct decision decision)
{
    if (!decision.communicator || decision.communicator->choice != CHOICE_OFFLOADED)
        return NULL;

    const bool wants = persistent && decision.choice == CHOICE_OFFLOADED && group_count < GROUPS_MAX &&
                       copy_call(persistent, call, decision.communicator);
    return communicator_new_private(call->comm, decision.communicator->size, wants);
}

void persistent_begin(const struct call *call)
{
    recording_add(call, FORM_PERSISTENT);
}

int persistent_adopt(const struct call *call, int code, const MPI_Request *request)
{
    const struct decision decision = offload_choose(call, true);
    struct persistent *persistent = code == MPI_SUCCESS ? calloc(1, sizeof(*persistent)) : NULL;
    struct communicator *own = form_group(persistent, call, decision);

    recording_leave();
    if (!persistent)
        return code;
    persistent->handle = *request;
    persistent->active = MPI_REQUEST_NULL;
    persistent->decision = decision;
    persistent->decision.communicator = own;
    if (own) {
        persistent->parent = decision.communicator;
        persistent->parent->references++;
        group_count++;
    } else if (decision.choice == CHOICE_OFFLOADED) {
        persistent->decision.choice = CHOICE_NO_GROUP;
    }

    pthread_mutex_lock(&lock);
    HASH_ADD(hh, table, handle, sizeof(persistent->handle), persistent);
    const bool is_added = persistent->hh.tbl;
    pthread_mutex_unlock(&lock);
    live_count += is_added;
    if (is_added)
        return code;
    destroy(persistent);
    return own ? error_raise(call->comm, error_out_of_memory()) : code;
}

bool persistent_free(MPI_Request request)
{
    struct persistent *persistent = find(request);
    if (!persistent)
        return false;

    pthread_mutex_lock(&lock);
    HASH_DELETE(hh, table, persistent);
    pthread_mutex_unlock(&lock);
    live_count--;
    destroy(persistent);
    return true;
}

MPI_Request persistent_current(MPI_Request request)
{
    const struct persistent *persistent = find(request);
    return is_offloaded(persistent) ? persistent->active : request;
}

struct substitutes persistent_substitute(int count, MPI_Request *requests)
{
    struct substitutes substitutes = {NULL};

    for (int i = 0; group_count && requests && i < count; i++) {
        struct persistent *persistent = find(requests[i]);
        if (!is_offloaded(persistent) || persistent->place)
            continue;
        persistent->place = &requests[i];
        persistent->next_replaced = substitutes.first;
        substitutes.first = persistent;
        requests[i] = persistent->active;
    }
    return substitutes;
}

void substitutes_cleanup(const struct substitutes *substitutes)
{
    for (struct persistent *persistent = substitutes->first; persistent;
         persistent = persistent->next_replaced) {
        MPI_Request *place = TAKE(persistent->place);
        persistent->active = *place;
        *place = persistent->handle;
    }
}

static int start_offloaded(struct persistent *persistent)
{
    persistent->decision.communicator->comm = persistent->call.comm = persistent->parent->comm;
    if (persistent->active != MPI_REQUEST_NULL)
        return error_raise(persistent->call.comm,
                           error_new(MPI_ERR_REQUEST,
                                     "%s: rank %d started a persistent request that is still active",
                                     collective_name(persistent->call.collective), persistent->parent->rank));
    return offload_start(&persistent->call, &persistent->decision, &persistent->active);
}

/* Counts the starts of collectives, and returns true if one of them is offloaded. */
static bool count_starts(int count, const MPI_Request *requests)
{
    bool has_offloaded = false;
    for (int i = 0; live_count && requests && i < count; i++) {
        const struct persistent *persistent = find(requests[i]);
        if (persistent)
            report_count(persistent->decision.choice);
        has_offloaded |= is_offloaded(persistent);
    }
    return has_offloaded;
}

static int start(MPI_Request *request)
{
    struct persistent *persistent = request ? find(*request) : NULL;
    if (is_offloaded(persistent))
        return start_offloaded(persistent);
    traffic_note_untracked();
    return REAL(Start)(request);
}

WRAP(Start, (MPI_Request * request), (request))
{
    count_starts(1, request);
    return start(request);
}

/* After an error the other requests are still started, since other ranks wait for them. */
WRAP(Startall, (int count, MPI_Request requests[]), (count, requests))
{
    int first_error = MPI_SUCCESS;

    if (!count_starts(count, requests)) {
        traffic_note_untracked();
        return REAL(Startall)(count, requests);
    }
    for (int i = 0; i < count; i++) {
        const int code = start(&requests[i]);
        first_error = first_error ?: code;
    }
    return first_error;
}
