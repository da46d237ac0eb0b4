/* Compares the calls of an MPI job between its nodes. */
#include "daemon/watch/checker.h"

#include "proto/base/clock.h"

/* A verdict waits this long for other ranks' versions, which show who is the odd one. It is longer than the
 * time between two readings of a record. */
#define VERDICT_DELAY (300 * MILLISECOND)
/* Ranks that began to wait at about the same time then share one report. */
#define STALL_DELAY (500 * MILLISECOND)
#define BLOCKS_WANTED_MAX 64

void mismatch_send(const struct mpi_job *job, uint32_t node, bool is_verdict, struct sequence_key key,
                   uint32_t size, const struct run versions[2])
{
    Pb__Run runs[2];
    for (size_t i = 0; i < 2; i++) {
        runs[i] = run_to_message(&versions[i], key, size);
        runs[i].node = (char *)node_table_name(job->jobs->runtime->node_table, versions[i].node);
    }
    Pb__Mismatch mismatch = {PB_BASE(mismatch), .common = &runs[0], .odd = &runs[1]};
    mpi_job_send(job, node,
                 &(Pb__WatchMessage){PB_BASE(watch_message), .dispute = is_verdict ? NULL : &mismatch,
                                     .verdict = is_verdict ? &mismatch : NULL});
}

/* Returns the index of the dispute's version that equals `run`, or 2. */
static size_t side_of(const struct dispute *dispute, const struct run *run)
{
    size_t side = 0;
    while (side < 2 && !signature_equal(&dispute->versions[side].signature, &run->signature))
        side++;
    return side;
}

static void count_ranks(struct dispute *dispute, const struct run versions[2])
{
    for (const struct run *run = versions; run < versions + 2; run++) {
        const size_t side = side_of(dispute, run);
        if (side < 2 && run->rank != dispute->versions[side].rank)
            dispute->has_second_rank[side] = true;
    }
}

/* A loop repeats its mismatch, and ranks that are out of step differ in every later call. */
static bool adds_nothing(const struct dispute *dispute, const struct run versions[2])
{
    return dispute->due != NEVER || versions[0].first <= dispute->versions[0].first ||
           (side_of(dispute, &versions[0]) < 2 && side_of(dispute, &versions[1]) < 2);
}

static void take_dispute(struct mpi_job *job, uint64_t comm, uint32_t size, const struct run versions[2])
{
    const struct dispute fresh = {comm, size, {versions[0], versions[1]}, .due = clock_now() + VERDICT_DELAY};

    for (struct dispute *dispute = job->disputes; dispute < job->disputes + job->dispute_count; dispute++) {
        if (dispute->comm != comm)
            continue;
        if (dispute->due != NEVER && versions[0].first < dispute->versions[0].first)
            *dispute = fresh;
        else if (versions[0].first == dispute->versions[0].first)
            count_ranks(dispute, versions);
        if (adds_nothing(dispute, versions))
            return;
    }
    if (job->dispute_count < MISMATCHES_PER_JOB)
        job->disputes[job->dispute_count++] = fresh;
}

/* If one rank is odd and its version came first, then at least two others have contradicted it. */
static void send_verdict(const struct mpi_job *job, const struct dispute *dispute)
{
    const struct run *versions = dispute->versions;
    const size_t odd = dispute->size == 2 ? versions[1].rank > versions[0].rank
                                          : dispute->has_second_rank[0] || !dispute->has_second_rank[1];

    mismatch_send(job, versions[odd].node, true, (struct sequence_key){dispute->comm, SCOPE_CALLS},
                  dispute->size, (const struct run[]){versions[!odd], versions[odd]});
}

/* Returns when the next is due, or NEVER. */
static int64_t look_into_stall(struct mpi_job *job)
{
    if (job->stall_due && job->stall_due <= clock_now()) {
        job->stall_due = 0;
        job->next_stall = clock_now() + job->jobs->runtime->node_table->config->stall_report / 2;
        job->jobs->owner.stalled(job->jobs->owner.context, job);
    }
    return job->stall_due ?: NEVER;
}

int64_t checker_report(struct mpi_job *job)
{
    int64_t next = look_into_stall(job);
    for (struct dispute *dispute = job->disputes; dispute < job->disputes + job->dispute_count; dispute++) {
        if (dispute->due != NEVER && dispute->due <= clock_now()) {
            send_verdict(job, dispute);
            dispute->due = NEVER;
        }
        next = MIN(next, dispute->due);
    }
    return next;
}

static void ask_for_block(struct mpi_job *job, const struct sequence *digests, const struct run versions[2])
{
    for (size_t i = 0; i < 2 && job->blocks_wanted < BLOCKS_WANTED_MAX; i++, job->blocks_wanted++) {
        Pb__Run wanted = run_to_message(&versions[i], digests->key, digests->size);
        mpi_job_send(job, versions[i].node, &(Pb__WatchMessage){PB_BASE(watch_message), .wanted = &wanted});
    }
}

static void take_run(struct mpi_job *job, uint32_t node, const Pb__Run *message)
{
    const struct run run = run_of_message(message, node);
    struct run versions[2];
    struct sequence *sequence =
        message->scope == SCOPE_LOCAL
            ? NULL
            : mpi_job_sequence(job, (struct sequence_key){message->comm, message->scope}, message->size);

    if (!sequence || sequence_merge(sequence, &run, versions))
        return;
    if (message->scope == SCOPE_DIGESTS)
        ask_for_block(job, sequence, versions);
    else
        take_dispute(job, message->comm, message->size, versions);
}

static void add_node(struct mpi_job *job, uint32_t node)
{
    for (uint32_t i = 0; i < job->node_count; i++)
        if (job->nodes[i] == node)
            return;

    uint32_t *nodes = reallocarray(job->nodes, job->node_count + 1, sizeof(*nodes));
    if (nodes) {
        job->nodes = nodes;
        nodes[job->node_count++] = node;
    }
}

void checker_take(struct mpi_job *job, uint32_t node, const Pb__WatchMessage *message)
{
    const Pb__Mismatch *dispute = message->dispute;

    job->last_heard = clock_now();
    add_node(job, node);
    for (size_t i = 0; i < message->n_runs; i++)
        take_run(job, node, message->runs[i]);
    if (dispute && dispute->common && dispute->odd)
        take_dispute(
            job, dispute->odd->comm, dispute->odd->size,
            (const struct run[]){run_of_message(dispute->common, node), run_of_message(dispute->odd, node)});

    if (message->is_stalled && !job->stall_due)
        job->stall_due = MAX(job->last_heard + STALL_DELAY, job->next_stall);
}

void checker_send_stall(const struct mpi_job *job, const char *summary)
{
    for (uint32_t i = 0; i < job->node_count; i++)
        mpi_job_send(job, job->nodes[i],
                     &(Pb__WatchMessage){PB_BASE(watch_message), .stall = (char *)summary});
}
