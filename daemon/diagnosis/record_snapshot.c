/* Copies the records of an MPI job's processes into snapshots. */
#include "daemon/diagnosis/record_snapshot.h"

#include "daemon/watch/reader.h"

/* For all of a job's processes. It is enough for every communicator of 128 processes. */
#define ENTRIES_MAX (128 * RECORD_COMMS)

/* One process's entry for a communicator. */
struct entry {
    const struct record *record;
    uint32_t index;
    struct comm_state comm;
};

/* A copy of a thread's blocking call. */
struct thread_state {
    uint32_t function;
    bool is_collective;
    uint64_t handle;
    struct recorded_peer peers[SIDES];
    int64_t since;
};

static const struct recorded_comm *shared_of(const struct entry *entry)
{
    return &entry->record->shared->comms[entry->index];
}

static bool is_world(const struct entry *entry)
{
    return entry->index == 0;
}

/* If the thread has gone on to another call meanwhile, the copy is mixed. But its time is then recent, and a
 * recent call proves nothing. */
static bool read_thread(const struct record *record, uint32_t index, struct thread_state *state)
{
    const struct recorded_thread *thread = &record->shared->threads[index];

    state->function = thread->function;
    state->is_collective = thread->is_collective;
    state->handle = thread->handle;
    memcpy(state->peers, thread->peers, sizeof(state->peers));
    atomic_thread_fence(memory_order_acquire);
    state->since = thread->since;
    return record->client && state->function != FUNCTION_NONE;
}

static uint64_t age_of(const struct snapshot *snapshot, int64_t time)
{
    return (uint64_t)((snapshot->taken - MIN(MAX(time, 0), snapshot->taken)) / MILLISECOND);
}

/* An empty call needs no other rank, and v forms have no count here. */
static Pb__CallView__Needs needs_of(const struct signature *signature, const struct comm_state *comm)
{
    if (signature->collective >= COLLECTIVE_COUNT)
        return mpi_function_synchronizes(signature->collective) && !comm->is_inter
                   ? PB__CALL_VIEW__NEEDS__ALL
                   : PB__CALL_VIEW__NEEDS__SOME;
    const struct collective_info *info = signature_info(signature);
    const bool is_root = (uint32_t)signature->root == comm->rank;

    if (comm->is_inter || info->family == FAMILY_SCAN ||
        (!signature->count && collective_has_data(signature->collective)))
        return PB__CALL_VIEW__NEEDS__SOME;
    if (info->sides[INPUT].who == WHO_ROOT)
        return is_root ? PB__CALL_VIEW__NEEDS__SOME : PB__CALL_VIEW__NEEDS__ROOT;
    return info->sides[OUTPUT].who == WHO_ROOT && !is_root ? PB__CALL_VIEW__NEEDS__SOME
                                                           : PB__CALL_VIEW__NEEDS__ALL;
}

static void read_call(const struct snapshot *snapshot, const struct entry *entry, uint64_t number,
                      Pb__CallView *view)
{
    struct recorded_call call =
        *(const volatile struct recorded_call *)&shared_of(entry)->recent[number % RECORD_RECENT_CALLS];

    pb__call_view__init(view);
    view->number = number;
    view->age_ms = age_of(snapshot, call.time);
    view->finished = true;
    view->collective = (char *)mpi_function_name(call.signature.collective);
    view->needs = needs_of(&call.signature, &entry->comm);
    call.signature.fault = FAULT_NONE;
    if (call.signature.collective < COLLECTIVE_COUNT && !entry->comm.is_inter)
        snapshot_describe_signature(&call.signature, view);
}

/* Which requests a thread waits for is not known. A non-blocking collective may be among them. */
static void find_collective(const struct snapshot *snapshot, const struct entry *entry,
                            const struct thread_state *thread, struct snapshot_row *row)
{
    const uint64_t last = entry->comm.calls;
    const bool waits_for_requests =
        thread->function >= FUNCTION_Wait && thread->function <= FUNCTION_Waitsome;
    const bool is_inside = thread->is_collective && thread->handle == entry->comm.handle;
    if (!last ||
        !(is_inside || (waits_for_requests && signature_form(&entry->comm.signature) == FORM_NON_BLOCKING)))
        return;

    row->view.waits_in = &row->waits_in;
    read_call(snapshot, entry, last, &row->waits_in);
    row->waits_in.finished = false;
    row->waits_in.age_ms = age_of(snapshot, thread->since);
    row->waits_in.attention =
        is_inside ? PB__CALL_VIEW__ATTENTION__BLOCKED : PB__CALL_VIEW__ATTENTION__POLLED;
    if (!is_inside)
        row->waits_in.needs = PB__CALL_VIEW__NEEDS__SOME;
}

static bool has_comm(const struct record *record, uint64_t handle)
{
    for (uint32_t i = record_comm_count(record); i-- > 0;)
        if (record->shared->comms[i].id && record->shared->comms[i].handle == handle)
            return true;
    return false;
}

static Pb__CallView *add_mpi_call(struct snapshot *snapshot, struct snapshot_row *row,
                                  const struct thread_state *thread)
{
    Pb__RankView *rank = &row->view;
    const size_t most = (size_t)SIDES * 2;
    if (!rank->mpi_calls && (rank->mpi_calls = message_array_new(&pb__call_view__descriptor, most)))
        snapshot->bytes += most * sizeof(Pb__CallView);
    if (!rank->mpi_calls || rank->n_mpi_calls == most)
        return NULL;

    Pb__CallView *view = rank->mpi_calls[rank->n_mpi_calls++];
    view->collective = (char *)mpi_function_name(thread->function);
    view->age_ms = age_of(snapshot, thread->since);
    view->attention = PB__CALL_VIEW__ATTENTION__BLOCKED;
    return view;
}

static void describe_peer(const struct recorded_peer *peer, enum side side, const struct comm_state *comm,
                          Pb__CallView *view)
{
    view->direction = side == INPUT ? PB__CALL_VIEW__DIRECTION__SENDS : PB__CALL_VIEW__DIRECTION__RECEIVES;
    view->addressed_case =
        peer->rank >= 0 ? PB__CALL_VIEW__ADDRESSED_PEER : PB__CALL_VIEW__ADDRESSED__NOT_SET;
    view->peer = comm->remote_start + (uint32_t)peer->rank;
    view->tagged_case = peer->tag >= 0 ? PB__CALL_VIEW__TAGGED_TAG : PB__CALL_VIEW__TAGGED__NOT_SET;
    view->tag = (uint32_t)peer->tag;
}

/* A call that names no recorded communicator is listed with MPI_COMM_WORLD. */
static void find_other_call(struct snapshot *snapshot, const struct entry *entry,
                            const struct thread_state *thread, struct snapshot_row *row)
{
    const bool has_peers =
        thread->peers[INPUT].rank != RECORD_NONE || thread->peers[OUTPUT].rank != RECORD_NONE;
    if (thread->is_collective)
        return;
    if (!has_peers || thread->handle != entry->comm.handle) {
        if (is_world(entry) && !(has_peers && has_comm(entry->record, thread->handle)))
            add_mpi_call(snapshot, row, thread);
        return;
    }

    for (enum side side = INPUT; side < SIDES; side++) {
        Pb__CallView *view =
            thread->peers[side].rank == RECORD_NONE ? NULL : add_mpi_call(snapshot, row, thread);
        if (view)
            describe_peer(&thread->peers[side], side, &entry->comm, view);
    }
}

/* The site is that of the thread that last entered a blocking call. */
static void describe_process(struct snapshot *snapshot, const struct record *record, struct snapshot_row *row)
{
    const struct mpi_record *shared = record->shared;
    const struct recorded_thread *latest = &shared->threads[0];

    for (uint32_t i = 1; i < record_thread_count(record); i++)
        latest = shared->threads[i].since > latest->since ? &shared->threads[i] : latest;
    snapshot_add_site(snapshot, row, &latest->site);
    row->idle_threads = record->idle_threads;
    row->view.has_requests = shared->open_requests > 0 || shared->has_untracked_requests;
}

static bool add_rank(struct snapshot *snapshot, const struct entry *entry, uint32_t calls)
{
    const struct record *record = entry->record;
    struct snapshot_row *row =
        snapshot_add_row(snapshot, record->job->jobs->runtime, entry->comm.rank, record->pid);
    Pb__RankView *view = &row->view;

    view->present = record->client != NULL;
    view->slurm_job = record->job->slurm_job;
    view->posted = view->finished = view->timed = entry->comm.calls;
    view->bytes = shared_of(entry)->bytes;
    view->latency_ns = shared_of(entry)->time_inside;
    if (is_world(entry))
        describe_process(snapshot, record, row);
    for (uint32_t i = 0; i < record_thread_count(record); i++) {
        struct thread_state thread;
        if (!read_thread(record, i, &thread))
            continue;
        find_collective(snapshot, entry, &thread, row);
        find_other_call(snapshot, entry, &thread, row);
    }

    const uint64_t count = MIN(MIN(calls, RECORD_RECENT_CALLS), view->posted);
    if (!snapshot_reserve_calls(snapshot, row, count))
        return false;
    for (; row->call_count < count; row->call_count++)
        read_call(snapshot, entry, view->posted - count + 1 + row->call_count, row->calls[row->call_count]);
    if (count && view->waits_in && view->waits_in->attention == PB__CALL_VIEW__ATTENTION__BLOCKED)
        row->calls[count - 1]->finished = false;
    return true;
}

static struct snapshot *snapshot_of_comm(const struct entry *entries, uint32_t count, uint32_t calls)
{
    const struct mpi_job *job = entries->record->job;
    char suffix[COMM_SUFFIX_BYTES], name[GROUP_NAME_BYTES];

    record_read_text(suffix, shared_of(entries)->suffix, sizeof(suffix));
    snprintf(name, sizeof(name), "%s%s", job->name, suffix);
    CLEANUP(snapshot_free)
    struct snapshot *snapshot =
        snapshot_new(name, job->account->uid, MIN(MAX(entries->comm.created, 0), clock_now()), count);
    if (!snapshot)
        return NULL;

    snapshot->view.generation = entries->comm.id;
    snapshot->view.source = job->watches ? PB__SOURCE__WATCHED : PB__SOURCE__RECORD;
    if (is_world(entries))
        memcpy(snapshot->mismatch, job->first_mismatch, sizeof(snapshot->mismatch));
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        snapshot->view.size = MAX(snapshot->view.size, entry->comm.size);
        if (!*snapshot->label)
            record_read_text(snapshot->label, shared_of(entry)->label, sizeof(snapshot->label));
        if (!add_rank(snapshot, entry, calls))
            return NULL;
    }
    snapshot_show_calls(snapshot, calls);
    return TAKE(snapshot);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return ORDER(is_world(b), is_world(a)) ?: ORDER(a->comm.id, b->comm.id);
}

void snapshots_of_mpi_job(const struct mpi_job *job, uint32_t calls, snapshot_taker *take, void *context)
{
    const uint32_t share = ENTRIES_MAX / job->record_count;
    size_t room = 0, count = 0;
    for (const struct record *record = job->records; record; record = record->next)
        room += MIN(record_comm_count(record), share);
    CLEANUP(free) struct entry *entries = calloc(room + 1, sizeof(*entries));
    if (!entries) {
        take(context, NULL);
        return;
    }

    for (const struct record *record = job->records; record; record = record->next) {
        for (uint32_t i = 0; i < MIN(record_comm_count(record), share) && count < room; i++) {
            entries[count] = (struct entry){.record = record, .index = i};
            count += record_read_comm(record, i, &entries[count].comm);
        }
    }
    qsort(entries, count, sizeof(*entries), compare_entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_entries(&entries[first], &entries[end]) == 0)
            end++;
        if (!take(context,
                  snapshot_of_comm(entries + first, (uint32_t)MIN(end - first, job->record_count), calls)))
            return;
    }
}
