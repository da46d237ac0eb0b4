/* What must become of each job under a fault. */
#include "tests/chaos/verify.h"

#define REQUIRE(team, condition) \
    do { \
        if (!(condition)) \
            fail_msg("not so of %s: %s", (team)->job->name, #condition); \
    } while (0)

static bool breaks(const struct fault *fault, const struct team *team)
{
    return fault->kind->status != COLLD_OK && fault_victims(fault, team);
}

static rank_set without_daemon(const struct fault *fault, const struct team *team)
{
    return fault->kind->reach == REACH_DAEMON ? fault_victims(fault, team) : 0;
}

/* Those that need not hear of the fault while it lasts. A rank whose daemon froze in mid-copy must wait. */
static rank_set held_up(const struct fault *fault, const struct team *team)
{
    return fault->kind->freezes || fault->kind->status == COLLD_ERR_TIMEOUT ? fault_victims(fault, team) : 0;
}

/* Those of `ranks` that are on the same side of the fault as `rank`. */
static rank_set side_of(const struct fault *fault, const struct team *team, int rank, rank_set ranks)
{
    const rank_set victims = fault_victims(fault, team);
    if (fault->kind->reach == REACH_RANK)
        return ranks;
    return ranks & (victims >> rank & 1 ? victims : ~victims);
}

static bool names_one_of(const struct team *team, const char *sentence, rank_set ranks)
{
    EACH(rank, ranks)
        if (strstr(sentence, job_rank_name(team->job, rank)))
            return true;
    return false;
}

static bool names_the_daemon(const struct fault *fault, const char *sentence)
{
    char words[96];
    snprintf(words, sizeof(words), "(colld, pid %d on %s)", fault->daemon, cluster.nodes[fault->node].name);
    return strstr(sentence, words);
}

static bool was_told_the_truth(const struct fault *fault, const struct team *team, int rank)
{
    const struct player *player = &team->stage.players[rank];
    const rank_set others = team->all & ~side_of(fault, team, rank, team->all);

    if (without_daemon(fault, team) >> rank & 1) {
        if (player->failure == COLLD_ERR_NO_DAEMON)
            return names_the_daemon(fault, player->sentence);
        /* A daemon that thaws loses the other nodes, or hears that they have lost its own ranks. */
        return fault->kind->freezes && player->failure == COLLD_ERR_RANK_LOST &&
               names_one_of(team, player->sentence, team->all);
    }
    if (player->failure == COLLD_ERR_ABORTED && !strstr(player->sentence, ABORT_REASON))
        return false;
    return player->failure == fault->kind->status &&
           names_one_of(team, player->sentence, others ? others : fault_victims(fault, team));
}

static void verify_failures(const struct fault *fault, const struct team *team, rank_set ranks)
{
    AWAIT(covers(team_failed(team), ranks));
    EACH(rank, ranks)
        if (!was_told_the_truth(fault, team, rank))
            fail_msg("rank %d of %s got the wrong status or sentence", rank, team->job->name);
}

/* After two losses the survivors may have shrunk once, or twice. */
static bool has_shrunk(const struct team *team, int rank)
{
    const struct player *player = &team->stage.players[rank];
    return player->shrinks && covers(team->alive, player->members);
}

static void verify_shrinking(const struct fault *fault, struct team *team)
{
    const rank_set shrinkers = team->stage.shrinkers & team->alive;
    const struct player *players = team->stage.players;

    EACH(rank, shrinkers)
        AWAIT(has_shrunk(team, rank));
    team_mark(team);
    AWAIT(covers(team_moved(team), shrinkers));

    EACH(rank, shrinkers) {
        const rank_set side = side_of(fault, team, rank, shrinkers);
        REQUIRE(team, players[rank].members == side);
        REQUIRE(team, players[rank].completed_by_all == players[__builtin_ctz(side)].completed_by_all);
        REQUIRE(team, players[rank].shrinks <= MAX(1, __builtin_popcount(team->all & ~team->alive)));
    }
}

void verify_unharmed(const struct team *team)
{
    AWAIT(team_moved(team) == team->all || team_failed(team));
    REQUIRE(team, !team_failed(team));
}

void verify_prepare(const struct fault *fault, struct team *team)
{
    if (!breaks(fault, team))
        return;
    team->stage.shrinkers = fault->shrink ? team->all & ~without_daemon(fault, team) : 0;
    if (fault->kind->status == COLLD_ERR_TIMEOUT) {
        team->stage.timeout_ms = CALL_TIMEOUT_MS;
        team_mark(team);
        verify_unharmed(team);
    }
}

void verify_while_it_lasts(const struct fault *fault, struct team *team)
{
    /* To wait for anything would let a brief fault grow long. */
    if (fault->kind->status == COLLD_OK || !fault->kind->lift)
        return;
    if (!breaks(fault, team)) {
        verify_unharmed(team);
        return;
    }

    verify_failures(fault, team, team->alive & ~held_up(fault, team));
    /* A shrink waits for a rank that is only stopped. */
    if (fault->kind->status != COLLD_ERR_TIMEOUT)
        verify_shrinking(fault, team);
}

void verify_once_lifted(const struct fault *fault, struct team *team)
{
    if (!breaks(fault, team)) {
        verify_unharmed(team);
        return;
    }

    /* Nobody else waits for a job that is all on the frozen node, so it may outlast the fault. */
    if (held_up(fault, team) == team->all) {
        AWAIT(team_moved(team) == team->all || team_failed(team));
        if (!team_failed(team))
            return;
    }
    verify_failures(fault, team, team->alive);
    verify_shrinking(fault, team);
}

void verify_ending(struct team *team)
{
    const rank_set failed = team_failed(team);
    int shrinks[TEAM_RANKS_MAX] = {0};
    EACH(rank, team->alive)
        shrinks[rank] = team->stage.players[rank].shrinks;

    team->stage.ending = true;
    AWAIT(covers(team_done(team), team->alive));
    REQUIRE(team, team_failed(team) == failed);
    EACH(rank, team->alive)
        REQUIRE(team, team->stage.players[rank].shrinks == shrinks[rank]);
}
