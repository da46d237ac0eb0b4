/* Reads the records of a job's processes on this node. */
#include "daemon/watch/reader.h"

#include <utlist.h>

#include "daemon/util/text.h"
#include "daemon/watch/forwarder.h"
#include "proto/base/clock.h"

/* For a ring that fills quickly. */
#define READ_INTERVAL_MIN (2 * MILLISECOND)
#define RUNS_BETWEEN_CLOCKS 1024
#define DISPUTES_PER_READING 4
#define SEQLOCK_ATTEMPTS 8

uint32_t record_comm_count(const struct record *record)
{
    const uint32_t count = record->shared->comm_count;
    return MIN(count, RECORD_COMMS);
}

uint32_t record_thread_count(const struct record *record)
{
    const uint32_t count = record->shared->thread_count;
    return MIN(count, RECORD_THREADS);
}

bool record_read_comm(const struct record *record, uint32_t index, struct comm_state *state)
{
    const struct recorded_comm *comm = &record->shared->comms[index];

    for (int attempt = 0; attempt < SEQLOCK_ATTEMPTS; attempt++) {
        const uint32_t edits = comm->edits;
        *state = (struct comm_state){comm->id,           comm->handle,   comm->rank,    comm->size,
                                     comm->remote_start, comm->is_inter, comm->created, comm->run_start,
                                     comm->calls,        comm->signature};
        atomic_thread_fence(memory_order_acquire);
        if (edits % 2 == 0 && edits == comm->edits)
            return state->id && state->rank < state->size && state->size <= GROUP_SIZE_MAX;
    }
    return false;
}

void record_read_text(char *copy, const char *shared, size_t size)
{
    memcpy(copy, shared, size);
    copy[size - 1] = '\0';
    if (!text_is_plain(copy))
        copy[0] = '\0';
}

/* The state of one reading of one record. */
struct reading {
    struct record *record;
    struct sequence *last; /* it is in the job's `changed`, so it stays valid */
    uint32_t disputes;
};

static struct sequence *sequence_for(struct reading *reading, const struct recorded_run *recorded)
{
    struct mpi_job *job = reading->record->job;
    if (reading->last && reading->last->key.comm == recorded->comm)
        return reading->last;

    struct sequence *sequence =
        mpi_job_sequence(job, (struct sequence_key){recorded->comm, SCOPE_LOCAL}, recorded->size);
    if (sequence)
        forwarder_note_change(job, sequence);
    return reading->last = sequence;
}

static void merge(struct reading *reading, const struct recorded_run *recorded)
{
    const struct record *record = reading->record;
    struct mpi_job *job = record->job;
    struct sequence *sequence = sequence_for(reading, recorded);
    struct run run = {recorded->first, recorded->last, recorded->signature,
                      record->rank,    record->pid,    job->jobs->runtime->node_table->self.node},
               versions[2];

    if (sequence && !sequence_merge(sequence, &run, versions) && reading->disputes++ < DISPUTES_PER_READING)
        forwarder_send_dispute(job, sequence, versions);
}

/* Skips the runs that the process has overwritten. Returns false if it stopped at the deadline. */
static bool read_ring(struct reading *reading, uint64_t end, int64_t deadline)
{
    struct record *record = reading->record;
    const struct mpi_record *shared = record->shared;

    if (end - record->next_run > RECORD_RUNS)
        record->next_run = end - MIN(end, RECORD_RUNS);
    while (record->next_run != end) {
        struct recorded_run copies[RUNS_BETWEEN_CLOCKS];
        const uint64_t start = record->next_run, count = MIN(end - start, LENGTH(copies));

        for (uint64_t i = 0; i < count; i++)
            copies[i] = shared->runs[(start + i) % RECORD_RUNS];
        atomic_thread_fence(memory_order_acquire);
        const uint64_t written = shared->run_count;
        for (uint64_t i = 0; i < count; i++)
            if (written - (start + i) < RECORD_RUNS)
                merge(reading, &copies[i]);
        record->next_run += count;
        if (record->next_run != end && clock_now() > deadline)
            return false;
    }
    return true;
}

static uint64_t sum_of_calls(const struct record *record)
{
    uint64_t sum = record->shared->freed_calls;
    for (uint32_t i = record_comm_count(record); i-- > 0;)
        sum += record->shared->comms[i].calls;
    return sum;
}

/* The latest runs are copied before the ring is read and merged after it, since a sequence grows only at its
 * end. Returns how soon to read again, or 0 if it stopped at the deadline. */
static int64_t read_record(struct record *record, int64_t deadline)
{
    struct recorded_run latest[RECORD_COMMS];
    struct reading reading = {record, NULL, 0};
    size_t count = 0;

    const uint64_t calls = sum_of_calls(record);
    if (calls == record->calls_seen && record->next_run == record->shared->run_count)
        return READ_INTERVAL;

    bool is_whole = true;
    for (uint32_t i = record_comm_count(record); i-- > 0;) {
        struct comm_state comm;
        if (record_read_comm(record, i, &comm))
            latest[count++] =
                (struct recorded_run){comm.id, comm.run_start, comm.calls, comm.signature, comm.size};
        else
            is_whole &= !comm.id;
    }

    const uint64_t end = record->shared->run_count, backlog = end - record->next_run;
    if (!read_ring(&reading, end, deadline))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (latest[i].last)
            merge(&reading, &latest[i]);
    if (is_whole)
        record->calls_seen = calls;

    /* The next reading should find the ring a quarter full. */
    const int64_t elapsed = MIN(clock_now() - record->last_read, READ_INTERVAL);
    record->last_read = clock_now();
    const int64_t wanted = elapsed * (RECORD_RUNS / 4) / (int64_t)MIN(backlog | 1, UINT32_MAX);
    return MIN(MAX(wanted, READ_INTERVAL_MIN), READ_INTERVAL);
}

/* Returns true, once for each call, if a thread has been in it for stall_report. */
static bool has_new_stall(struct record *record, int64_t now)
{
    const int64_t threshold = record->job->jobs->runtime->node_table->config->stall_report;

    for (uint32_t i = 0; threshold && record->client && i < record_thread_count(record); i++) {
        const struct recorded_thread *thread = &record->shared->threads[i];
        const bool is_in_call = thread->function != FUNCTION_NONE;
        const int64_t since = thread->since;
        if (is_in_call && since > record->stall_reported && since < now - threshold) {
            record->stall_reported = since;
            return true;
        }
    }
    return false;
}

/* A record that has been read goes to the end of the list, so that the next call begins with the others. */
struct job_reading reader_read_job(struct mpi_job *job, int64_t deadline)
{
    const int64_t now = clock_now();
    struct job_reading result = {READ_INTERVAL, .is_complete = true};

    for (uint32_t left = job->record_count; left > 0 && result.is_complete; left--) {
        struct record *record = job->records;
        DL_DELETE(job->records, record);
        DL_APPEND(job->records, record);

        const int64_t interval = read_record(record, deadline);
        result.is_stalled |= has_new_stall(record, now);
        result.is_complete = interval && (left == 1 || clock_now() < deadline);
        result.interval = result.is_complete ? MIN(result.interval, interval) : READ_INTERVAL_MIN;
    }
    return result;
}
