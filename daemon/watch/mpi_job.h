/* The MPI jobs that this node knows of: those whose processes here have sent their records, and those for
 * which it is the checker. Everything in this folder runs on the main thread. */
#pragma once

#include "daemon/clients/client.h"
#include "daemon/watch/sequence.h"
#include "proto/shm/layout.h"

/* A job's later mismatches are mostly the effects of its first. */
#define MISMATCHES_PER_JOB 10

/* A node keeps this many differences between its own ranks, in case the checker changes. */
#define KEPT_DISPUTES 8

struct mpi_job;

struct mpi_jobs_owner {
    void *context;
    /* The job's last process on this node has ended. Its records are still mapped. */
    void (*ended)(void *context, const struct mpi_job *job);
    /* One of its ranks here is the odd one in a call. */
    void (*mismatched)(void *context, const struct mpi_job *job, const char *text);
    /* This node is the job's checker, and one of its ranks has been in a call for stall_report. */
    void (*stalled)(void *context, const struct mpi_job *job);
};

struct mpi_jobs {
    struct runtime *runtime;
    struct mpi_jobs_owner owner;
    struct mpi_job *list; /* in the order in which they will be read */
    struct event *timer;
    int64_t next_turn; /* when that fires, or NEVER */
    int64_t resting_until; /* it does not fire before this */
};

/* One process's record. */
struct record {
    struct record *prev, *next;
    struct mpi_job *job;
    struct client *client; /* NULL once the process has finalized MPI, or has gone */
    const struct mpi_record *shared;
    struct charge charge;
    uint32_t rank, pid;
    uint32_t idle_threads; /* that never call MPI while another is in a call; UINT32_MAX for all */

    uint64_t next_run; /* in its ring */
    int64_t last_read; /* when it last had something new */
    uint64_t calls_seen; /* the sum over its communicators, to notice a change */
    int64_t stall_reported; /* the start of the last call that was reported as stalled */
};

struct mpi_job {
    struct mpi_job *prev, *next;
    struct mpi_jobs *jobs;
    struct account *account;
    struct charge charge;
    char name[JOB_NAME_BYTES];
    uint32_t slurm_job;
    struct sequence *sequences; /* least recently used first */
    int64_t last_heard; /* from any node, as its checker */

    /* The job on this node. */
    struct record *records; /* in the order in which they will be read */
    uint32_t record_count, size;
    bool watches;
    int64_t began, cpu_time;
    int64_t stopped; /* when its last process was found to have left MPI, or 0 */
    uint32_t first_node; /* that of its rank 0, or NODE_UNKNOWN */
    uint32_t checker; /* NODE_UNKNOWN, or a node that this job watches by peers_watch */
    int64_t next_choice; /* when to choose the checker again */
    int64_t last_sent, next_send; /* to the checker */
    uint32_t recent_disputes; /* since changes were last sent */
    struct sequence *changed; /* those that have calls to forward */
    uint32_t kept_count;
    struct kept_dispute {
        uint64_t comm;
        uint32_t size;
        struct run versions[2];
    } kept[KEPT_DISPUTES];
    uint32_t mismatch_count;
    struct reported_call {
        uint64_t comm, number;
    } mismatches[MISMATCHES_PER_JOB];
    char first_mismatch[CAUSE_BYTES];

    /* The job at its checker. */
    uint32_t *nodes, node_count; /* that have sent something */
    int64_t stall_due; /* when to look into the stalls that nodes have reported, or 0 */
    int64_t next_stall; /* no stall is looked into before this */
    uint32_t blocks_wanted;
    uint32_t dispute_count;
    struct dispute {
        uint64_t comm;
        uint32_t size;
        struct run versions[2]; /* the one that was known first, and the other */
        bool has_second_rank[2];
        int64_t due; /* for the verdict; NEVER once that has been sent */
    } disputes[MISMATCHES_PER_JOB];
};

/* Returns the job, or NULL. */
struct mpi_job *mpi_job_find(const struct mpi_jobs *jobs, uint32_t uid, const char *name);

/* Finds or creates the job. May free another of the user's that has no records. Returns NULL if memory or one
 * of the user's limits is exhausted. */
struct mpi_job *mpi_job_get(struct mpi_jobs *jobs, uint32_t uid, const char *name);

/* Frees a job that has no records. */
void mpi_job_free(struct mpi_job *job);

/* Returns one of the job's sequences, or NULL. */
struct sequence *mpi_job_find_sequence(const struct mpi_job *job, struct sequence_key key);

/* Finds or creates one, for a communicator of `size`. May free another that is not in `changed`. Returns NULL
 * as mpi_job_get does. */
struct sequence *mpi_job_sequence(struct mpi_job *job, struct sequence_key key, uint32_t size);

/* Fills in the fields that name the job, and sends the message. */
void mpi_job_send(const struct mpi_job *job, uint32_t node, Pb__WatchMessage *message);

/* Logs "job "heat@5f0c" of user 1000: WHAT". */
void mpi_job_log(const struct mpi_job *job, const char *what);

/* Converts a run of a sequence to a message, and back. The message has no node. */
Pb__Run run_to_message(const struct run *run, struct sequence_key key, uint32_t size);
struct run run_of_message(const Pb__Run *message, uint32_t node);
