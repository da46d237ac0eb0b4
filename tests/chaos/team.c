/* The test's side of a job of players. */
#include "tests/chaos/team.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define RANKS_WHERE(team, condition) \
    ({ \
        rank_set found = 0; \
        EACH(rank, (team)->all) { \
            const struct player *player = &(team)->stage.players[rank]; \
            found |= (rank_set)(condition) << rank; \
        } \
        found; \
    })

bool a_child_has_ended(void)
{
    siginfo_t child = {0};
    waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
    if (!child.si_pid)
        return false;

    const char *what = "rank";
    for (int node = 0; node < HOSTS; node++)
        if (cluster.nodes[node].pid == child.si_pid)
            what = "daemon";
    fprintf(stderr, "the %s with pid %d has ended, with %s %d\n", what, child.si_pid,
            child.si_code == CLD_EXITED ? "status" : "signal", child.si_status);
    return true;
}

static void draw_layout(char *layout, size_t hosts, uint64_t *state)
{
    const size_t fewest = MAX(hosts, 2), size = fewest + random_below(state, TEAM_RANKS_MAX + 1 - fewest);
    const size_t first = random_below(state, HOSTS);

    for (size_t rank = 0; rank < size; rank++) {
        const size_t host = first + (rank < hosts ? rank : random_below(state, hosts));
        const size_t other = random_below(state, rank + 1);
        layout[rank] = layout[other];
        layout[other] = (char)('0' + host % HOSTS);
    }
}

struct team *team_start(int hosts, uint64_t *state)
{
    char layout[TEAM_RANKS_MAX + 1] = "";
    draw_layout(layout, (size_t)hosts, state);

    struct team *team = mmap(NULL, sizeof(*team), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(team, MAP_FAILED);
    team->all = team->alive = (1U << strlen(layout)) - 1;
    team->stage.seed = random_next(state);
    team->stage.timeout_ms = -1;
    sem_init(&team->stage.release, true, 0);
    EACH(rank, team->all) {
        team->stage.players[rank].members = team->all;
        sem_init(&team->stage.players[rank].abort, true, 0);
    }
    team->job = job_start(layout, play, &team->stage);
    return team;
}

void team_finish(struct team *team)
{
    EACH(rank, team->alive)
        sem_post(&team->stage.release);
    job_finish(team->job);
    munmap(team, sizeof(*team));
}

void team_print(const struct team *team)
{
    fprintf(stderr, "%s:\n", team->job->name);
    EACH(rank, team->all) {
        const struct player *player = &team->stage.players[rank];
        const char *state = player->done ? "done" : player->crossings % 2 ? "in a call" : "between calls";
        fprintf(stderr, "  %s: %s, %ju rounds, %d shrinks to %#x, status %d %s\n",
                job_rank_name(team->job, rank), team->alive >> rank & 1 ? state : "killed",
                (uintmax_t)player->rounds, player->shrinks, player->members, player->failure,
                player->sentence);
    }
}

void team_kill(struct team *team, int rank)
{
    team->alive &= ~(1U << rank);
    job_kill_rank(team->job, rank);
}

rank_set team_on(const struct team *team, int node)
{
    rank_set found = 0;
    EACH(rank, team->all)
        found |= (rank_set)(team->job->nodes[rank] == node) << rank;
    return found;
}

rank_set team_inside(const struct team *team)
{
    return RANKS_WHERE(team, player->crossings % 2);
}

rank_set team_failed(const struct team *team)
{
    return RANKS_WHERE(team, player->failure != COLLD_OK);
}

rank_set team_done(const struct team *team)
{
    return RANKS_WHERE(team, player->done);
}

rank_set team_moved(const struct team *team)
{
    return RANKS_WHERE(team, player->rounds >= team->marks[rank] + 2);
}

void team_mark(struct team *team)
{
    EACH(rank, team->all)
        team->marks[rank] = team->stage.players[rank].rounds;
}
