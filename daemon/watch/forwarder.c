/* Chooses a job's checker, and sends it what this node has read. */
#include "daemon/watch/forwarder.h"

#include <utlist.h>

#include "daemon/watch/checker.h"
#include "proto/base/clock.h"

#define CHOICE_INTERVAL (10 * SECOND)
/* These three bound what a job can queue for a checker that has frozen, until its silence is noticed. */
#define SEND_INTERVAL (100 * MILLISECOND)
#define RUNS_PER_SEND 8192
#define DISPUTES_PER_SEND 64
#define RUNS_PER_MESSAGE 512

/* Runs that are on their way to a checker. */
struct batch {
    const struct mpi_job *job;
    uint32_t node;
    size_t count, total; /* unsent, and ever added */
    Pb__Run runs[RUNS_PER_MESSAGE], *listed[RUNS_PER_MESSAGE];
};

static void batch_send(struct batch *batch)
{
    mpi_job_send(batch->job, batch->node,
                 &(Pb__WatchMessage){PB_BASE(watch_message), .runs = batch->listed, .n_runs = batch->count});
    batch->count = 0;
}

static void batch_add(struct batch *batch, const struct sequence *sequence, uint64_t scope,
                      const struct run *run)
{
    if (batch->count == RUNS_PER_MESSAGE)
        batch_send(batch);
    batch->runs[batch->count] =
        run_to_message(run, (struct sequence_key){sequence->key.comm, scope}, sequence->size);
    batch->listed[batch->count] = &batch->runs[batch->count];
    batch->count++;
    batch->total++;
}

void forwarder_note_change(struct mpi_job *job, struct sequence *sequence)
{
    if (sequence->is_changed)
        return;
    sequence->is_changed = true;
    LL_PREPEND2(job->changed, sequence, next_changed);
}

/* The latest runs cover the block that is not complete. The digests cover the calls before it. */
static void add_sequence(struct batch *batch, struct sequence *sequence)
{
    const uint64_t unsent = sequence_find(sequence, sequence->forwarded + 1);
    struct run digests;

    while (sequence_next_digests(sequence, &digests))
        batch_add(batch, sequence, SCOPE_DIGESTS, &digests);
    for (uint64_t index = MAX(unsent, sequence->end - MIN(sequence->end, BLOCK_CALLS)); index < sequence->end;
         index++) {
        batch_add(batch, sequence, SCOPE_CALLS, sequence_run(sequence, index));
        sequence->forwarded = sequence_run(sequence, index)->last;
    }
}

/* An empty message tells the checker that this node still has the job. */
void forwarder_send_changes(struct mpi_job *job, bool is_last)
{
    const int64_t now = clock_now();
    if (!is_last && now < job->next_send)
        return;
    job->next_send = now + SEND_INTERVAL;
    job->recent_disputes = 0;

    struct batch batch;
    batch.job = job;
    batch.node = job->checker;
    batch.count = batch.total = 0;
    while (job->changed && batch.total < RUNS_PER_SEND) {
        struct sequence *sequence = job->changed;
        job->changed = sequence->next_changed;
        sequence->is_changed = false;
        if (job->record_count < job->size)
            add_sequence(&batch, sequence);
    }
    if (batch.total || !job->last_sent || now > job->last_sent + REFRESH_INTERVAL) {
        batch_send(&batch);
        job->last_sent = now;
    }
}

static void send_dispute(const struct mpi_job *job, const struct kept_dispute *dispute)
{
    mismatch_send(job, job->checker, false, (struct sequence_key){dispute->comm, SCOPE_LOCAL}, dispute->size,
                  dispute->versions);
}

void forwarder_send_dispute(struct mpi_job *job, const struct sequence *sequence,
                            const struct run versions[2])
{
    const struct kept_dispute dispute = {sequence->key.comm, sequence->size, {versions[0], versions[1]}};
    if (job->kept_count < KEPT_DISPUTES)
        job->kept[job->kept_count++] = dispute;
    if (job->recent_disputes++ < DISPUTES_PER_SEND)
        send_dispute(job, &dispute);
}

void forwarder_send_block(const struct mpi_job *job, uint32_t checker, const Pb__Run *wanted)
{
    const struct sequence *sequence =
        mpi_job_find_sequence(job, (struct sequence_key){wanted->comm, SCOPE_LOCAL});
    if (!sequence || !wanted->first || wanted->first > CALL_NUMBER_MAX / BLOCK_CALLS)
        return;

    const uint64_t block = wanted->first - 1, first = block * BLOCK_CALLS + 1, last = first + BLOCK_CALLS - 1;
    struct batch batch = {.job = job, .node = checker};
    for (uint64_t index = sequence_find(sequence, first);
         index < sequence->end && sequence_run(sequence, index)->first <= last; index++)
        batch_add(&batch, sequence, SCOPE_BLOCK + block, sequence_run(sequence, index));
    batch_send(&batch);
}

/* Every node computes the same scores from the job's name. The node of rank 0 comes first, since it is up and
 * belongs to the job. */
static uint64_t score_of(const struct mpi_job *job, uint64_t seed, uint32_t node)
{
    return node == job->first_node
               ? UINT64_MAX
               : record_hash_text(seed, node_table_name(job->jobs->runtime->node_table, node));
}

/* Returns the node with the highest score up to `*limit`, or this node if its own is higher. Lowers `*limit`
 * to exclude that node. */
static uint32_t next_best(const struct mpi_job *job, uint64_t seed, uint64_t *limit)
{
    const struct node_table *table = job->jobs->runtime->node_table;
    uint32_t best = table->self.node;
    uint64_t best_score = score_of(job, seed, best);

    for (uint32_t node = 0; node < node_table_count(table); node++) {
        const uint64_t score = score_of(job, seed, node);
        if (score > best_score && score <= *limit && node_table_lists(table, node)) {
            best = node;
            best_score = score;
        }
    }
    *limit = best_score - 1;
    return best;
}

/* A node that is passed over is dialled, since it may have come back and other nodes may be using it. */
static uint32_t choose(const struct mpi_job *job)
{
    const struct runtime *runtime = job->jobs->runtime;
    const uint32_t self = runtime->node_table->self.node;
    const uint64_t seed = record_hash_text(0, job->name);
    uint64_t limit = UINT64_MAX;

    uint32_t node = job->record_count == job->size ? self : next_best(job, seed, &limit);
    for (; node != self && peers_is_silent(runtime->peers, node); node = next_best(job, seed, &limit))
        peers_probe(runtime->peers, node);
    return node;
}

void forwarder_drop_checker(struct mpi_job *job)
{
    if (job->checker != NODE_UNKNOWN)
        peers_unwatch(job->jobs->runtime->peers, job->checker);
    job->checker = NODE_UNKNOWN;
}

static void start_over(struct mpi_job *job)
{
    for (struct sequence *sequence = job->sequences; sequence; sequence = sequence->hh.next) {
        if (sequence->key.scope != SCOPE_LOCAL)
            continue;
        sequence->forwarded = sequence->digested = 0;
        forwarder_note_change(job, sequence);
    }
    for (uint32_t i = 0; i < job->kept_count; i++)
        send_dispute(job, &job->kept[i]);
    job->last_sent = job->next_send = 0;
}

void forwarder_choose(struct mpi_job *job)
{
    struct peers *peers = job->jobs->runtime->peers;
    if (job->checker != NODE_UNKNOWN && clock_now() < job->next_choice &&
        !peers_is_silent(peers, job->checker))
        return;

    const uint32_t chosen = choose(job);
    job->next_choice = clock_now() + CHOICE_INTERVAL;
    if (chosen == job->checker)
        return;
    forwarder_drop_checker(job);
    peers_watch(peers, chosen);
    job->checker = chosen;
    start_over(job);
}
