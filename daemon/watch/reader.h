/* Reads the records of a job's processes on this node, and compares their calls. */
#pragma once

#include "daemon/watch/mpi_job.h"

/* The longest time between two readings of a record. */
#define READ_INTERVAL (200 * MILLISECOND)

struct job_reading {
    int64_t interval; /* how soon the records must be read again */
    bool is_complete; /* the deadline did not cut it short */
    bool is_stalled; /* a rank has been in a call for stall_report, and no earlier reading has said so */
};

/* Reads what is new, but stops at `deadline`. The job must have a checker. */
struct job_reading reader_read_job(struct mpi_job *job, int64_t deadline);

/* A consistent copy of a communicator's entry, without its texts and recent calls. */
struct comm_state {
    uint64_t id, handle;
    uint32_t rank, size, remote_start;
    bool is_inter;
    int64_t created;
    uint64_t run_start, calls;
    struct signature signature;
};

/* Returns how many of the record's entries for communicators have ever been used. */
uint32_t record_comm_count(const struct record *record);

/* Returns false if the entry is free, invalid, or being changed. */
bool record_read_comm(const struct record *record, uint32_t index, struct comm_state *state);

/* Returns how many of the record's entries for threads are in use. */
uint32_t record_thread_count(const struct record *record);

/* Copies a text from shared memory. It becomes empty unless it is printable UTF-8. */
void record_read_text(char *copy, const char *shared, size_t size);
