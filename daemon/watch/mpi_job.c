/* The MPI jobs that this node knows of. */
#include "daemon/watch/mpi_job.h"

#include <assert.h>
#include <utlist.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* A program may make and free any number of communicators. */
#define SEQUENCES_PER_JOB 16384
#define JOBS_PER_USER 1024

struct mpi_job *mpi_job_find(const struct mpi_jobs *jobs, uint32_t uid, const char *name)
{
    struct mpi_job *job = jobs->list;
    while (job && (job->account->uid != uid || strcmp(job->name, name) != 0))
        job = job->next;
    return job;
}

/* Returns true if the user may have another job, if necessary in place of the one that has been quiet
 * longest. */
static bool make_room_for_job(const struct mpi_jobs *jobs, const struct account *account)
{
    struct mpi_job *quietest = NULL;
    if (account->mpi_jobs < JOBS_PER_USER)
        return true;

    for (struct mpi_job *job = jobs->list; job; job = job->next)
        if (job->account == account && !job->records && (!quietest || job->last_heard < quietest->last_heard))
            quietest = job;
    if (quietest)
        mpi_job_free(quietest);
    return quietest != NULL;
}

struct mpi_job *mpi_job_get(struct mpi_jobs *jobs, uint32_t uid, const char *name)
{
    struct mpi_job *known = mpi_job_find(jobs, uid, name);
    if (known)
        return known;

    struct account *account = account_get(&jobs->runtime->accounts, uid);
    CLEANUP(free) struct mpi_job *job = calloc(1, sizeof(*job));
    if (!account || !job || !make_room_for_job(jobs, account) ||
        account_charge(account, RESOURCE_MEMORY, sizeof(*job), &job->charge) < 0)
        return NULL;

    job->jobs = jobs;
    job->account = account;
    job->checker = job->first_node = NODE_UNKNOWN;
    account->mpi_jobs++;
    snprintf(job->name, sizeof(job->name), "%s", name);
    DL_APPEND(jobs->list, job);
    return TAKE(job);
}

void mpi_job_free(struct mpi_job *job)
{
    struct sequence *sequence = job->sequences;

    assert(!job->records && job->checker == NODE_UNKNOWN);
    job->account->mpi_jobs--;
    HASH_CLEAR(hh, job->sequences);
    while (sequence) {
        struct sequence *next = sequence->hh.next;
        sequence_free(sequence);
        sequence = next;
    }
    DL_DELETE(job->jobs->list, job);
    charge_release(&job->charge);
    free(job->nodes);
    free(job);
}

struct sequence *mpi_job_find_sequence(const struct mpi_job *job, struct sequence_key key)
{
    struct sequence *sequence;
    HASH_FIND(hh, job->sequences, &key, sizeof(key), sequence);
    return sequence;
}

static bool make_room_for_sequence(struct mpi_job *job)
{
    struct sequence *oldest = job->sequences;
    if (HASH_COUNT(job->sequences) < SEQUENCES_PER_JOB)
        return true;
    if (oldest->is_changed)
        return false;
    HASH_DEL(job->sequences, oldest);
    sequence_free(oldest);
    return true;
}

/* The table keeps its entries in the order in which they were added. */
struct sequence *mpi_job_sequence(struct mpi_job *job, struct sequence_key key, uint32_t size)
{
    struct sequence *sequence = mpi_job_find_sequence(job, key);
    if (sequence && (!sequence->hh.next || sequence->is_changed))
        return sequence;

    if (sequence)
        HASH_DEL(job->sequences, sequence);
    else if (!make_room_for_sequence(job) || !(sequence = sequence_new(key, size, job->account)))
        return NULL;
    HASH_ADD(hh, job->sequences, key, sizeof(key), sequence);
    if (!sequence->hh.tbl)
        sequence_free(TAKE(sequence));
    return sequence;
}

void mpi_job_send(const struct mpi_job *job, uint32_t node, Pb__WatchMessage *message)
{
    message->uid = job->account->uid;
    message->job = (char *)job->name;
    message->slurm_job = job->slurm_job;
    peers_send(job->jobs->runtime->peers, node, NOTICE(WATCH, .watch = message));
}

void mpi_job_log(const struct mpi_job *job, const char *what)
{
    const struct log_subject subject = {job->name, job->account->uid, job->slurm_job};
    log_about(LOG_WARNING, "job", &subject, what);
}

Pb__Run run_to_message(const struct run *run, struct sequence_key key, uint32_t size)
{
    return (Pb__Run){PB_BASE(run),
                     .comm = key.comm,
                     .scope = key.scope,
                     .size = size,
                     .first = run->first,
                     .last = run->last,
                     .count = run->signature.count,
                     .signature = signature_pack(&run->signature),
                     .rank = run->rank,
                     .pid = run->pid};
}

struct run run_of_message(const Pb__Run *message, uint32_t node)
{
    return (struct run){message->first, message->last, signature_unpack(message->count, message->signature),
                        message->rank,  message->pid,  node};
}
