/* The lifetime of MPI processes' records, and the reports of their mismatches. */
#include "daemon/watch/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <utlist.h>

#include "daemon/util/text.h"
#include "daemon/util/timer.h"
#include "daemon/watch/checker.h"
#include "daemon/watch/forwarder.h"
#include "daemon/watch/reader.h"
#include "proto/base/memfd.h"
#include "proto/base/utf8.h"
#include "proto/shm/group_shm.h"

/* Each turn is followed by a rest, so that reading takes at most a tenth of a core. */
#define TIME_PER_TURN (2 * MILLISECOND)
#define REST_PER_TIME_WORKED 9
/* After a job's end, what cannot be read in this time is skipped. */
#define LAST_READING_TIMEOUT SECOND
#define STALL_BYTES 1700

static void record_free(struct record *record)
{
    if (!record)
        return;
    if (record->client)
        record->client->record = NULL;
    if (record->shared)
        munmap((void *)record->shared, sizeof(*record->shared));
    charge_release(&record->charge);
    free(record);
}
DEFINE_CLEANUP(struct record *, record_free)

static void free_records(struct mpi_job *job)
{
    struct record *record, *next;
    DL_FOREACH_SAFE(job->records, record, next)
        record_free(record);
    job->records = NULL;
    job->record_count = 0;
    forwarder_drop_checker(job);
}

/* Returns true if some process is still in MPI. Closing a connection ends that process's reporting thread. */
static bool drop_finalized(const struct mpi_job *job)
{
    bool is_running = false;
    for (struct record *record = job->records; record; record = record->next) {
        if (record->client && record->shared->has_ended) {
            shutdown(record->client->channel.fd, SHUT_RDWR);
            TAKE(record->client)->record = NULL;
        }
        is_running |= record->client != NULL;
    }
    return is_running;
}

/* Returns how soon to call it again. */
static int64_t read_and_forward(struct mpi_job *job, int64_t deadline)
{
    const int64_t now = clock_now(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);

    job->stopped = drop_finalized(job) ? 0 : job->stopped ?: now;
    job->last_heard = now;
    forwarder_choose(job);
    const struct job_reading reading = reader_read_job(job, deadline);
    const bool is_last = job->stopped && (reading.is_complete || now > job->stopped + LAST_READING_TIMEOUT);
    forwarder_send_changes(job, is_last);
    if (reading.is_stalled)
        mpi_job_send(job, job->checker, &(Pb__WatchMessage){PB_BASE(watch_message), .is_stalled = true});
    job->cpu_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

    if (is_last) {
        job->jobs->owner.ended(job->jobs->owner.context, job);
        free_records(job);
    }
    return reading.interval;
}

/* Returns when the job next needs a turn, or NEVER if it can be freed. A job stays for a while after its end,
 * to take the verdicts on its last calls. */
static int64_t take_turn(struct mpi_job *job, int64_t deadline)
{
    const int64_t verdict = checker_report(job);
    const int64_t reading = job->records ? clock_now() + read_and_forward(job, deadline) : NEVER;
    const int64_t expiry = job->last_heard + 2 * REFRESH_INTERVAL;

    return job->records || expiry > clock_now() ? MIN(MIN(verdict, reading), expiry) : NEVER;
}

static void schedule(struct mpi_jobs *jobs, int64_t when)
{
    if (when >= jobs->next_turn)
        return;
    jobs->next_turn = when;
    timer_set(jobs->timer, MAX(MAX(when, jobs->resting_until) - clock_now(), 0));
}

/* A job that has had its turn goes to the end of the list, so that a busy one cannot starve the others. */
static void on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    struct mpi_jobs *jobs = context;
    const int64_t start = clock_now(), deadline = start + TIME_PER_TURN;
    int64_t soonest = NEVER;
    struct mpi_job *job;
    size_t left;

    DL_COUNT(jobs->list, job, left);
    for (; left && (job = jobs->list) && clock_now() < deadline; left--) {
        DL_DELETE(jobs->list, job);
        DL_APPEND(jobs->list, job);
        const int64_t next = take_turn(job, deadline);
        if (next == NEVER)
            mpi_job_free(job);
        soonest = MIN(soonest, next);
    }

    const int64_t end = clock_now();
    jobs->resting_until = end + REST_PER_TIME_WORKED * MIN(end - start, 2 * TIME_PER_TURN);
    jobs->next_turn = NEVER;
    schedule(jobs, left ? end : soonest);
}

int watch_start(struct mpi_jobs *jobs)
{
    jobs->next_turn = NEVER;
    jobs->timer = evtimer_new(jobs->runtime->base, on_timer, jobs);
    return jobs->timer ? 0 : -ENOMEM;
}

void watch_stop(struct mpi_jobs *jobs)
{
    struct mpi_job *job, *next;
    DL_FOREACH_SAFE(jobs->list, job, next) {
        free_records(job);
        mpi_job_free(job);
    }
    event_destroy(jobs->timer);
}

static bool is_job_name(const char *name)
{
    return *name && strlen(name) < JOB_NAME_BYTES && text_is_plain(name);
}

static bool is_valid(const Pb__Recording *recording, int fd)
{
    size_t bytes;
    return recording->version == RECORD_VERSION && is_job_name(recording->job) &&
           recording->rank < recording->size && recording->size <= GROUP_SIZE_MAX && fd >= 0 &&
           memfd_sealed_size(fd, &bytes) == 0 && bytes == sizeof(struct mpi_record);
}

/* A list may name a node with or without its domain. */
static uint32_t find_host(const struct node_table *table, const char *host)
{
    char bare[NODE_NAME_BYTES];
    snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(host, "."), host);

    const uint32_t node = node_table_find(table, host);
    return node == NODE_UNKNOWN ? node_table_find(table, bare) : node;
}

static void adopt(struct mpi_job *job, struct record *record, struct client *client,
                  const Pb__Recording *recording)
{
    if (!job->records) {
        job->began = clock_now();
        job->cpu_time = 0;
        job->size = recording->size;
        job->watches = recording->watches;
        job->slurm_job = recording->slurm_job;
        job->first_node = find_host(job->jobs->runtime->node_table, recording->first_host);
    }
    job->next_choice = 0;
    record->job = job;
    record->client = client;
    record->rank = recording->rank;
    record->pid = (uint32_t)client->credentials.pid;
    record->idle_threads = recording->is_serial ? UINT32_MAX : recording->helper_threads;
    DL_APPEND(job->records, record);
    job->record_count++;

    client->record = record;
    if (!client->death)
        client_watch_process(client);
    schedule(job->jobs, clock_now() + READ_INTERVAL);
}

void watch_add_record(struct mpi_jobs *jobs, struct client *client, const Pb__Request *request, int fd)
{
    const Pb__Recording *recording = request->record;
    if (client->record || !is_valid(recording, fd))
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT, "the daemon cannot read this record");
    if (!client->charge.used)
        return client_refuse_limit(client, request->id, RESOURCE_CONNECTIONS);

    CLEANUP(record_free) struct record *record = calloc(1, sizeof(*record));
    const void *shared =
        record ? mmap(NULL, sizeof(*record->shared), PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (shared == MAP_FAILED)
        return client_refuse_for_memory(client, request->id);
    record->shared = shared;
    if (account_charge(client->account, RESOURCE_MEMORY, sizeof(*record->shared), &record->charge) < 0)
        return client_refuse_limit(client, request->id, RESOURCE_MEMORY);

    struct mpi_job *job = mpi_job_get(jobs, client->credentials.uid, recording->job);
    if (!job)
        return client_refuse_for_memory(client, request->id);
    if (job->records && job->record_count >= MIN(job->size, MEMBERS_MAX))
        return client_refuse(client, request->id, PB__STATUS__LIMIT,
                             "the job has too many records on this node");
    adopt(job, TAKE(record), client, recording);
    client_reply(client, request->id, &(Pb__Reply)PB__REPLY__INIT, -1);
}

/* The record stays mapped, and is read to its end. */
void watch_lose_client(struct client *client)
{
    struct record *record = TAKE(client->record);
    if (!record)
        return;
    record->client = NULL;
    schedule(record->job->jobs, clock_now() + TIME_PER_TURN);
}

/* The communicator may have been freed since. */
static void name_comm(const struct mpi_job *job, uint64_t id, char name[COMM_LABEL_BYTES])
{
    for (const struct record *record = job->records; record; record = record->next) {
        for (uint32_t i = record_comm_count(record); i-- > 0;) {
            struct comm_state comm;
            if (!record_read_comm(record, i, &comm) || comm.id != id)
                continue;
            record_read_text(name, record->shared->comms[i].label, COMM_LABEL_BYTES);
            if (*name)
                return;
        }
    }
    if (id == record_comm_id(record_world_origin(job->name), 0))
        snprintf(name, COMM_LABEL_BYTES, "MPI_COMM_WORLD");
    else
        snprintf(name, COMM_LABEL_BYTES, "communicator %08" PRIx32, (uint32_t)id);
}

static void describe_difference(struct signature odd, struct signature common, uint32_t common_rank,
                                uint32_t size, char text[CAUSE_BYTES])
{
    if (odd.collective != common.collective) {
        snprintf(text, CAUSE_BYTES, "called %s, where rank %u called %s", mpi_function_name(odd.collective),
                 common_rank, mpi_function_name(common.collective));
    } else if (signature_form(&odd) != signature_form(&common)) {
        snprintf(text, CAUSE_BYTES, "called the %s form, where rank %u called the %s form",
                 call_form_name(signature_form(&odd)), common_rank, call_form_name(signature_form(&common)));
    } else {
        odd.fault = common.fault = FAULT_NONE;
        signature_describe_mismatch(&odd, &(struct sig_sample){common, .rank = common_rank}, size, text,
                                    CAUSE_BYTES);
    }
}

static void describe_mismatch(const struct mpi_job *job, const Pb__Mismatch *mismatch, char text[CAUSE_BYTES])
{
    const struct signature common = run_of_message(mismatch->common, 0).signature;
    char comm[COMM_LABEL_BYTES], rank[RANK_TEXT_BYTES], complaint[CAUSE_BYTES];

    name_comm(job, mismatch->odd->comm, comm);
    rank_describe(mismatch->odd->rank, mismatch->odd->pid, job->jobs->runtime->node_table->self.name, rank);
    describe_difference(run_of_message(mismatch->odd, 0).signature, common, mismatch->common->rank,
                        mismatch->odd->size, complaint);

    char whole[3 * CAUSE_BYTES];
    snprintf(whole, sizeof(whole), "%s #%" PRIu64 " on %s: %s %s", mpi_function_name(common.collective),
             mismatch->odd->first, comm, rank, complaint);
    snprintf(text, CAUSE_BYTES, "%.*s", utf8_prefix(whole, CAUSE_BYTES - 1), whole);
}

/* A new checker may find a mismatch again. */
static bool is_new(const struct mpi_job *job, const Pb__Run *odd)
{
    for (const struct reported_call *call = job->mismatches; call < job->mismatches + job->mismatch_count;
         call++)
        if (call->comm == odd->comm && call->number == odd->first)
            return false;
    return true;
}

/* The odd rank prints it, or else another of the node's that is still in MPI. */
static void report_mismatch(struct mpi_job *job, const Pb__Mismatch *mismatch)
{
    struct client *client = NULL;
    char text[CAUSE_BYTES];

    describe_mismatch(job, mismatch, text);
    job->mismatches[job->mismatch_count] = (struct reported_call){mismatch->odd->comm, mismatch->odd->first};
    if (job->mismatch_count++ == 0)
        memcpy(job->first_mismatch, text, sizeof(text));
    mpi_job_log(job, text);
    job->jobs->owner.mismatched(job->jobs->owner.context, job, text);

    for (const struct record *record = job->records; record; record = record->next)
        if (record->client && (!client || record->rank == mismatch->odd->rank))
            client = record->client;
    if (client)
        client_notify(client, REPLY(MISMATCH, .mismatch = text));
}

static void take_from_checker(struct mpi_job *job, uint32_t node, const Pb__WatchMessage *message)
{
    const Pb__Mismatch *verdict = message->verdict;

    if (message->wanted)
        forwarder_send_block(job, node, message->wanted);
    if (verdict && verdict->common && verdict->odd && job->mismatch_count < MISMATCHES_PER_JOB &&
        is_new(job, verdict->odd))
        report_mismatch(job, verdict);
    if (*message->stall && strlen(message->stall) < STALL_BYTES && text_is_plain(message->stall))
        mpi_job_log(job, message->stall);
}

void watch_take_message(struct mpi_jobs *jobs, uint32_t node, const Pb__WatchMessage *message)
{
    if (!message || !is_job_name(message->job))
        return;

    const bool is_from_checker = message->wanted || message->verdict || *message->stall;
    struct mpi_job *job = (is_from_checker ? mpi_job_find(jobs, message->uid, message->job)
                                           : mpi_job_get(jobs, message->uid, message->job));
    if (!job)
        return;
    if (is_from_checker)
        return take_from_checker(job, node, message);

    job->slurm_job = job->slurm_job ?: message->slurm_job;
    checker_take(job, node, message);
    schedule(jobs, MIN(checker_report(job), job->last_heard + 2 * REFRESH_INTERVAL));
}

void watch_lose_node(struct mpi_jobs *jobs, uint32_t node)
{
    for (struct mpi_job *job = jobs->list; job; job = job->next)
        if (job->checker == node)
            forwarder_drop_checker(job);
}

void watch_find_node(struct mpi_jobs *jobs)
{
    for (struct mpi_job *job = jobs->list; job; job = job->next)
        job->next_choice = 0;
}
