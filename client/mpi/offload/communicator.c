/* The shim's state for each MPI communicator. */
#include "client/mpi/offload/communicator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <utlist.h>

#include "client/mpi/base/error.h"
#include "client/mpi/offload/formation.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/record/comms.h"

static struct communicator alone = {.choice = CHOICE_SINGLE_RANK},
                           inter = {.choice = CHOICE_INTERCOMMUNICATOR},
                           groupless = {.choice = CHOICE_NO_GROUP};

static struct {
    int key;
    _Atomic uint64_t deletions; /* after one, a handle may stand for another communicator */
    pthread_mutex_t lock;
    struct communicator *offloaded;
} all = {.deletions = 1, .lock = PTHREAD_MUTEX_INITIALIZER};

/* A communicator that this thread is freeing. The program's own attributes may go after the shim's, and their
 * callbacks may still call collectives on it. */
static _Thread_local struct pending_free {
    MPI_Comm comm;
    struct communicator *communicator;
    struct pending_free *outer;
} * pending_frees;

static void communicator_free(struct communicator *communicator)
{
    free(communicator->table);
    free(communicator);
}
DEFINE_CLEANUP(struct communicator *, communicator_free)

static int error_of_earlier(struct communicator *communicator, colld_status status, int code)
{
    if (status == COLLD_OK)
        return code;

    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof(text), "earlier %s", colld_last_error());
    communicator->has_failed = true;
    return error_of_status(status, text);
}

int communicator_first_error(struct communicator *communicator, int code)
{
    return error_of_earlier(communicator, colld_early_error(communicator->group), code);
}

static int flush(struct communicator *communicator)
{
    const bool outer = job_enter();
    const colld_status status = colld_flush(communicator->group);
    job_exit(outer);
    return error_raise(communicator->comm, error_of_earlier(communicator, status, MPI_SUCCESS));
}

static void leave(struct communicator *communicator, bool reusable)
{
    backlog_close(&communicator->backlog);
    formation_leave((struct formed_group){TAKE(communicator->group), communicator->identity}, reusable);
}

void communicator_put(struct communicator *communicator)
{
    if (atomic_fetch_sub(&communicator->references, 1) > 1)
        return;

    pthread_mutex_lock(&all.lock);
    DL_DELETE(all.offloaded, communicator);
    pthread_mutex_unlock(&all.lock);
    leave(communicator, job.is_running && !communicator->has_failed);
    communicator_free(communicator);
}

static int detach(UNUSED MPI_Comm comm, UNUSED int key, void *value, UNUSED void *context)
{
    struct communicator *communicator = value;

    all.deletions++;
    if (communicator->choice == CHOICE_OFFLOADED) {
        communicator->comm = MPI_COMM_WORLD;
        communicator_put(communicator);
    }
    return MPI_SUCCESS;
}

struct communicator *communicator_new_private(MPI_Comm comm, int size, bool is_wanted)
{
    CLEANUP(communicator_free) struct communicator *communicator = calloc(1, sizeof(*communicator));
    size_t *table = communicator ? communicator->table = calloc(4 * (size_t)size, sizeof(*table)) : NULL;
    const struct formed_group formed = formation_join(comm, !table      ? OUT_OF_MEMORY
                                                            : is_wanted ? READY
                                                                        : UNWILLING);
    colld_group *group = formed.group;
    if (!group || !table)
        return NULL;

    communicator->choice = CHOICE_OFFLOADED;
    communicator->group = group;
    communicator->identity = formed.identity;
    communicator->rank = colld_rank(group);
    communicator->size = size;
    communicator->comm = comm;
    communicator->references = 1;
    backlog_open(&communicator->backlog, group);
    pthread_mutex_lock(&all.lock);
    DL_APPEND(all.offloaded, communicator);
    pthread_mutex_unlock(&all.lock);
    return TAKE(communicator);
}

static struct communicator *communicator_new(MPI_Comm comm, int size)
{
    struct communicator *communicator = communicator_new_private(comm, size, true);
    char suffix[GROUP_SUFFIX_BYTES];

    if (communicator && comm != MPI_COMM_WORLD) {
        formation_suffix(communicator->identity, suffix);
        comms_set_suffix(comm, suffix);
    }
    return communicator ?: &groupless;
}

/* Returns NULL if the communicator needs a group but `may_wait` is false, since creating one blocks. */
static struct communicator *classify(MPI_Comm comm, bool may_wait)
{
    int is_inter = false, size = 0;

    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_size(comm, &size);
    if (is_inter || size == 1)
        return is_inter ? &inter : &alone;
    if (job.is_running && !job.offloads)
        return &groupless;
    return may_wait ? communicator_new(comm, size) : NULL;
}

static struct communicator *attach(MPI_Comm comm, bool may_wait)
{
    struct communicator *communicator = classify(comm, may_wait);
    if (communicator)
        PMPI_Comm_set_attr(comm, all.key, communicator);
    return communicator;
}

enum offload_choice communicators_start(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach, &all.key, NULL);
    return attach(MPI_COMM_WORLD, true)->choice;
}

/* No other thread may use MPI during MPI_Finalize, so the list needs no lock. */
int communicators_flush(void)
{
    struct communicator *communicator, *next;
    int first = MPI_SUCCESS;

    DL_FOREACH_SAFE(all.offloaded, communicator, next) {
        const int code = flush(communicator);
        /* The program cannot ask MPI for the message afterwards. */
        if (code != MPI_SUCCESS)
            fprintf(stderr, "colld: error: in MPI_Finalize: earlier %s\n", colld_last_error());
        first = first == MPI_SUCCESS ? code : first;
    }
    return first;
}

/* Programs need not free their communicators, and the daemon treats an exit without a leave as a crash. */
void communicators_end(void)
{
    struct communicator *communicator;
    all.deletions++;
    communicators_flush();
    DL_FOREACH(all.offloaded, communicator)
        leave(communicator, false);
    spare_groups_end();
}

struct communicator *communicator_find(MPI_Comm comm, bool blocking)
{
    static _Thread_local struct {
        MPI_Comm comm;
        uint64_t deletions;
        struct communicator *communicator;
    } last;
    const uint64_t deletions = all.deletions;
    if (comm == last.comm && deletions == last.deletions)
        return last.communicator;

    for (const struct pending_free *pending = pending_frees; pending; pending = pending->outer)
        if (pending->comm == comm)
            return pending->communicator;

    struct communicator *communicator = NULL;
    int found = false;
    if (!job.is_running)
        job_check_bypass();
    if (!job.is_running || job.watches || comm == MPI_COMM_NULL ||
        PMPI_Comm_get_attr(comm, all.key, &communicator, &found) != MPI_SUCCESS)
        return &groupless;
    if (!found && !(communicator = attach(comm, blocking)))
        return &groupless;

    last.comm = comm;
    last.deletions = deletions;
    return last.communicator = communicator;
}

int communicator_destroy(MPI_Comm *comm, int (*destructor)(MPI_Comm *))
{
    if (!comm)
        return destructor(comm);

    struct pending_free pending = {*comm, communicator_find(*comm, false), pending_frees};
    struct recorded_comm *entry = comms_find(*comm);
    const bool offloaded = pending.communicator->choice == CHOICE_OFFLOADED;
    if (offloaded)
        pending.communicator->references++;

    const int earlier = offloaded ? flush(pending.communicator) : MPI_SUCCESS;
    comms_begin_free(entry);
    pending_frees = &pending;
    int code = destructor(comm);
    pending_frees = pending.outer;
    comms_end_free(entry, code == MPI_SUCCESS);
    if (offloaded) {
        const int in_callbacks = flush(pending.communicator);
        code = code == MPI_SUCCESS ? in_callbacks : code;
        communicator_put(pending.communicator);
    }
    return earlier == MPI_SUCCESS ? code : earlier;
}
