/* The communicators in the process's record. */
#include "client/mpi/record/comms.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <uthash.h>

#include "client/mpi/base/activity.h"
#include "proto/base/utf8.h"

/* How many communicators have been made of one set of ranks. */
struct tally {
    uint64_t key, count;
    UT_hash_handle hh;
};

static struct {
    const char *name_suffix;
    bool is_serial;
    _Atomic uint64_t handles[RECORD_COMMS]; /* of the entries in use, or 0; close together, for the search */
    atomic_bool is_being_freed[RECORD_COMMS];
    int leaders[RECORD_COMMS];

    pthread_mutex_t lock; /* protects the fields below, the ring, and which entries are in use */
    uint64_t checksum; /* of the runs in the ring */
    bool has_skipped; /* a communicator that its other ranks may have recorded */
    struct tally *tallies;
    uint64_t parentless_begun, parentless_ended; /* constructors */
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    if (!all.is_serial)
        pthread_mutex_lock(&all.lock);
}

static void unlock(void)
{
    if (!all.is_serial)
        pthread_mutex_unlock(&all.lock);
}

/* Each counter has one writer at a time, so it needs no locked instruction. */
static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_release);
}

static void toggle_edit(struct recorded_comm *comm)
{
    atomic_store_explicit(&comm->edits, comm->edits + 1, memory_order_release);
    atomic_thread_fence(memory_order_release);
}

struct recorded_comm *comms_find(MPI_Comm comm)
{
    static _Thread_local uint32_t last;
    const uint64_t handle = activity_handle(comm);

    if (all.handles[last] != handle) {
        const uint32_t count = record->comm_count;
        for (last = 0; last + 1 < count && all.handles[last] != handle;)
            last++;
    }
    return handle && all.handles[last] == handle ? &record->comms[last] : NULL;
}

/* Rank 0 subtracts the hash once for each other rank, so equal runs add up to 0. */
static uint64_t checksum_of_run(const struct recorded_comm *comm)
{
    const uint64_t hash =
        record_hash_calls(record_hash(comm->id, comm->run_start), &comm->signature, comm->calls);
    return !comm->calls ? 0 : comm->rank ? hash : hash * (1 - (uint64_t)comm->size);
}

/* The caller holds the lock. */
static void finish_run(const struct recorded_comm *comm)
{
    if (!comm->calls)
        return;
    record->runs[record->run_count % RECORD_RUNS] =
        (struct recorded_run){comm->id, comm->run_start, comm->calls, comm->signature, comm->size};
    add(&record->run_count, 1);
    all.checksum += checksum_of_run(comm);
}

int64_t comm_add_call(struct recorded_comm *comm, const struct signature *signature, uint64_t bytes)
{
    const uint64_t number = atomic_load_explicit(&comm->calls, memory_order_relaxed) + 1;
    const int64_t now = clock_coarse();

    comm->recent[number % RECORD_RECENT_CALLS] = (struct recorded_call){*signature, now};
    add(&comm->bytes, bytes);
    if (signature_equal(signature, &comm->signature)) {
        add(&comm->calls, 1);
        return now;
    }

    lock();
    finish_run(comm);
    unlock();
    toggle_edit(comm);
    comm->run_start = number;
    comm->signature = *signature;
    add(&comm->calls, 1);
    toggle_edit(comm);
    return now;
}

/* Where a process stands in a communicator. */
struct standing {
    uint32_t rank, size, remote_start;
    bool is_inter;
    int leader; /* its rank 0, as a rank of MPI_COMM_WORLD */
};

/* MPI may reuse a handle before the thread that freed it has returned. The old entry then loses it. The
 * caller holds the lock. */
static bool is_known(MPI_Comm made)
{
    const struct recorded_comm *comm = comms_find(made);
    if (comm && all.is_being_freed[comm - record->comms])
        all.handles[TAKE(comm) - record->comms] = 0;
    return comm;
}

/* The caller holds the lock. */
static uint32_t find_free_entry(void)
{
    uint32_t index = 0;
    while (index < record->comm_count && record->comms[index].id)
        index++;
    return index;
}

static void add_entry(MPI_Comm made, uint64_t origin, struct standing standing)
{
    lock();
    const uint32_t index = find_free_entry();
    all.has_skipped |= index == RECORD_COMMS;
    if (is_known(made) || index == RECORD_COMMS)
        return unlock();

    struct recorded_comm *comm = &record->comms[index];
    toggle_edit(comm);
    comm->id = record_comm_id(origin, standing.leader);
    comm->handle = activity_handle(made);
    comm->rank = standing.rank;
    comm->size = standing.size;
    comm->remote_start = standing.remote_start;
    comm->is_inter = standing.is_inter;
    comm->created = clock_coarse();
    comm->run_start = 1;
    comm->signature = (struct signature){.collective = FUNCTION_NONE};
    comm->label[0] = '\0';
    snprintf(comm->suffix, sizeof(comm->suffix), "/%d.%08" PRIx32 "%s", standing.leader, (uint32_t)comm->id,
             all.name_suffix);
    toggle_edit(comm);

    all.leaders[index] = standing.leader;
    all.handles[index] = comm->handle;
    record->comm_count = MAX(record->comm_count, index + 1);
    unlock();
}

void comms_begin_free(struct recorded_comm *comm)
{
    if (comm)
        all.is_being_freed[comm - record->comms] = true;
}

void comms_end_free(struct recorded_comm *comm, bool is_freed)
{
    if (comm && !is_freed)
        all.is_being_freed[comm - record->comms] = false;
    if (!comm || !is_freed)
        return;

    lock();
    finish_run(comm);
    add(&record->freed_calls, comm->calls);
    add(&record->freed_bytes, comm->bytes);
    add(&record->freed_time_inside, comm->time_inside);
    toggle_edit(comm);
    comm->id = 0;
    comm->calls = comm->bytes = comm->time_inside = 0;
    toggle_edit(comm);
    all.handles[comm - record->comms] = 0;
    all.is_being_freed[comm - record->comms] = false;
    unlock();
}

/* A communicator's local or remote group. */
struct comm_side {
    int size, leader;
    uint64_t hash; /* of its ranks, if that was asked for */
    bool is_foreign;
};

static struct comm_side describe_side(MPI_Comm comm, bool is_remote, bool hashes)
{
    struct comm_side side = {0};
    MPI_Group group, world;

    (is_remote ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &side.size);
    for (int rank = hashes ? side.size : 1; rank-- > 0;) {
        PMPI_Group_translate_ranks(group, 1, &rank, world, &side.leader);
        side.is_foreign |= side.leader == MPI_UNDEFINED;
        side.hash = record_hash(side.hash, (uint64_t)side.leader);
    }
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return side;
}

static bool is_inter(MPI_Comm comm)
{
    int flag = false;
    PMPI_Comm_test_inter(comm, &flag);
    return flag;
}

/* Of an intercommunicator's groups, the one with the lower leader comes first. */
void comms_add(MPI_Comm made, uint64_t origin)
{
    if (made == MPI_COMM_NULL || !origin)
        return;

    const struct comm_side own = describe_side(made, false, false);
    const struct comm_side remote = is_inter(made) ? describe_side(made, true, false) : (struct comm_side){0};
    const bool is_second = remote.size && remote.leader < own.leader;
    int rank;

    PMPI_Comm_rank(made, &rank);
    if (own.size + remote.size > 1 && !own.is_foreign && !remote.is_foreign)
        add_entry(made, origin,
                  (struct standing){(uint32_t)(rank + (is_second ? remote.size : 0)),
                                    (uint32_t)(own.size + remote.size),
                                    remote.size && !is_second ? (uint32_t)own.size : 0, remote.size > 0,
                                    is_second ? remote.leader : own.leader});
}

void comms_add_copy(MPI_Comm made, const struct recorded_comm *parent, uint64_t origin)
{
    if (parent)
        add_entry(made, origin,
                  (struct standing){parent->rank, parent->size, parent->remote_start, parent->is_inter,
                                    all.leaders[parent - record->comms]});
}

uint64_t comm_origin(const struct recorded_comm *parent)
{
    return parent ? record_hash(parent->id, parent->calls) | 1 : 0;
}

static uint64_t next_tally(uint64_t key)
{
    struct tally *tally;
    HASH_FIND(hh, all.tallies, &key, sizeof(key), tally);
    if (!tally && (tally = calloc(1, sizeof(*tally)))) {
        tally->key = key;
        HASH_ADD(hh, all.tallies, key, sizeof(key), tally);
        if (!tally->hh.tbl)
            free(TAKE(tally));
    }
    return tally ? ++tally->count : 0;
}

uint64_t comms_begin_parentless(void)
{
    lock();
    const bool is_alone = all.parentless_begun++ == all.parentless_ended;
    const uint64_t ticket = is_alone ? all.parentless_begun : 0;
    unlock();
    return ticket;
}

/* Constructors that overlap may end in another order on another rank, and would then swap their ids. */
void comms_end_parentless(uint64_t ticket, MPI_Comm made, uint64_t tag)
{
    const bool is_made = made != MPI_COMM_NULL && record->comm_count;
    const struct comm_side none = {0}, own = is_made ? describe_side(made, false, true) : none,
                           remote = is_made && is_inter(made) ? describe_side(made, true, true) : none;
    const uint64_t key = record_hash(own.hash + remote.hash, tag);

    lock();
    const uint64_t count = is_made && !own.is_foreign && !remote.is_foreign ? next_tally(key) : 0;
    const bool was_alone = ticket == all.parentless_begun;
    all.parentless_ended++;
    all.has_skipped |= !was_alone;
    unlock();
    if (count && was_alone)
        comms_add(made, record_hash(key, count) | 1);
}

void comms_set_label(MPI_Comm handle, const char *label)
{
    struct recorded_comm *comm = comms_find(handle);
    if (comm)
        snprintf(comm->label, sizeof(comm->label), "%.*s", utf8_prefix(label, sizeof(comm->label) - 1),
                 label);
}

void comms_set_suffix(MPI_Comm handle, const char *suffix)
{
    struct recorded_comm *comm = comms_find(handle);
    if (comm)
        snprintf(comm->suffix, sizeof(comm->suffix), "%s%s", suffix, all.name_suffix);
}

void comms_start(const char *job_name, bool watches, bool is_serial)
{
    struct standing standing = {0};

    all.name_suffix = watches ? "" : RECORD_NAME_SUFFIX;
    all.is_serial = is_serial;
    PMPI_Comm_rank(MPI_COMM_WORLD, (int *)&standing.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, (int *)&standing.size);
    add_entry(MPI_COMM_WORLD, record_world_origin(job_name), standing);
    comms_set_suffix(MPI_COMM_WORLD, "");
    comms_set_label(MPI_COMM_WORLD, "MPI_COMM_WORLD");
}

uint64_t comms_checksum(void)
{
    uint64_t sum = all.checksum;
    for (uint32_t i = 0; i < record->comm_count; i++)
        sum += checksum_of_run(&record->comms[i]);
    return sum;
}

bool comms_are_complete(void)
{
    return !all.has_skipped;
}
