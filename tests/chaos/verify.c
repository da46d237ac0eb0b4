/* Checks the effect of a fault on each job. */
#include "tests/chaos/verify.h"

#define REQUIRE(workload, condition) \
    do { \
        if (!(condition)) \
            fail_msg("not so of %s: %s", (workload)->job->name, #condition); \
    } while (0)

static bool breaks(const struct fault *fault, const struct workload *workload)
{
    return fault->kind->status != COLLD_OK && fault_victims(fault, workload);
}

static rank_set without_daemon(const struct fault *fault, const struct workload *workload)
{
    return fault->kind->scope == SCOPE_DAEMON ? fault_victims(fault, workload) : 0;
}

/* Returns the ranks that need not get an error while the fault lasts. A rank whose daemon froze in mid-copy
 * must wait. */
static rank_set held_up(const struct fault *fault, const struct workload *workload)
{
    return fault->kind->freezes || fault->kind->status == COLLD_ERR_TIMEOUT ? fault_victims(fault, workload)
                                                                            : 0;
}

/* Returns the members of `ranks` that are on the same side of the fault as `rank`. */
static rank_set side_of(const struct fault *fault, const struct workload *workload, int rank, rank_set ranks)
{
    const rank_set victims = fault_victims(fault, workload);
    if (fault->kind->scope == SCOPE_RANK)
        return ranks;
    return ranks & (victims >> rank & 1 ? victims : ~victims);
}

static bool names_one_of(const struct workload *workload, const char *message, rank_set ranks)
{
    EACH(rank, ranks)
        if (strstr(message, job_rank_name(workload->job, rank)))
            return true;
    return false;
}

static bool names_the_daemon(const struct fault *fault, const char *message)
{
    char words[96];
    snprintf(words, sizeof(words), "(colld, pid %d on %s)", fault->daemon, cluster.nodes[fault->node].name);
    return strstr(message, words);
}

static bool got_expected_error(const struct fault *fault, const struct workload *workload, int rank)
{
    const struct rank_state *rank_state = &workload->control.rank_states[rank];
    const rank_set others = workload->all & ~side_of(fault, workload, rank, workload->all);

    if (without_daemon(fault, workload) >> rank & 1) {
        if (rank_state->failure == COLLD_ERR_NO_DAEMON)
            return names_the_daemon(fault, rank_state->message);
        /* A daemon that thaws loses the other nodes, or hears that they have lost its own ranks. */
        return fault->kind->freezes && rank_state->failure == COLLD_ERR_RANK_LOST &&
               names_one_of(workload, rank_state->message, workload->all);
    }
    if (rank_state->failure == COLLD_ERR_ABORTED && !strstr(rank_state->message, ABORT_REASON))
        return false;
    return rank_state->failure == fault->kind->status &&
           names_one_of(workload, rank_state->message, others ? others : fault_victims(fault, workload));
}

static void verify_failures(const struct fault *fault, const struct workload *workload, rank_set ranks)
{
    AWAIT(covers(workload_failed(workload), ranks));
    EACH(rank, ranks)
        if (!got_expected_error(fault, workload, rank))
            fail_msg("rank %d of %s got the wrong status or message", rank, workload->job->name);
}

/* After two losses the survivors may have shrunk once, or twice. */
static bool has_shrunk(const struct workload *workload, int rank)
{
    const struct rank_state *rank_state = &workload->control.rank_states[rank];
    return rank_state->shrinks && covers(workload->alive, rank_state->members);
}

static void verify_shrinking(const struct fault *fault, struct workload *workload)
{
    const rank_set shrinkers = workload->control.shrinkers & workload->alive;
    const struct rank_state *rank_states = workload->control.rank_states;

    EACH(rank, shrinkers)
        AWAIT(has_shrunk(workload, rank));
    workload_checkpoint(workload);
    AWAIT(covers(workload_progressed(workload), shrinkers));

    EACH(rank, shrinkers) {
        const rank_set side = side_of(fault, workload, rank, shrinkers);
        REQUIRE(workload, rank_states[rank].members == side);
        REQUIRE(workload,
                rank_states[rank].completed_by_all == rank_states[__builtin_ctz(side)].completed_by_all);
        REQUIRE(workload,
                rank_states[rank].shrinks <= MAX(1, __builtin_popcount(workload->all & ~workload->alive)));
    }
}

void verify_unharmed(const struct workload *workload)
{
    AWAIT(workload_progressed(workload) == workload->all || workload_failed(workload));
    REQUIRE(workload, !workload_failed(workload));
}

void verify_prepare(const struct fault *fault, struct workload *workload)
{
    if (!breaks(fault, workload))
        return;
    workload->control.shrinkers = fault->shrink ? workload->all & ~without_daemon(fault, workload) : 0;
    if (fault->kind->status == COLLD_ERR_TIMEOUT) {
        workload->control.timeout_ms = CALL_TIMEOUT_MS;
        workload_checkpoint(workload);
        verify_unharmed(workload);
    }
}

void verify_while_it_lasts(const struct fault *fault, struct workload *workload)
{
    /* Waiting here would make a brief fault last longer. */
    if (fault->kind->status == COLLD_OK || !fault->kind->lift)
        return;
    if (!breaks(fault, workload)) {
        verify_unharmed(workload);
        return;
    }

    verify_failures(fault, workload, workload->alive & ~held_up(fault, workload));
    /* A shrink waits for a rank that is only stopped. */
    if (fault->kind->status != COLLD_ERR_TIMEOUT)
        verify_shrinking(fault, workload);
}

void verify_once_lifted(const struct fault *fault, struct workload *workload)
{
    if (!breaks(fault, workload)) {
        verify_unharmed(workload);
        return;
    }

    /* Nobody else waits for a job that is all on the frozen node, so it may outlast the fault. */
    if (held_up(fault, workload) == workload->all) {
        AWAIT(workload_progressed(workload) == workload->all || workload_failed(workload));
        if (!workload_failed(workload))
            return;
    }
    verify_failures(fault, workload, workload->alive);
    verify_shrinking(fault, workload);
}

void verify_ending(struct workload *workload)
{
    const rank_set failed = workload_failed(workload);
    int shrinks[WORKLOAD_RANKS_MAX] = {0};
    EACH(rank, workload->alive)
        shrinks[rank] = workload->control.rank_states[rank].shrinks;

    workload->control.ending = true;
    AWAIT(covers(workload_done(workload), workload->alive));
    REQUIRE(workload, workload_failed(workload) == failed);
    EACH(rank, workload->alive)
        REQUIRE(workload, workload->control.rank_states[rank].shrinks == shrinks[rank]);
}
