/* A rank that makes random calls until it is told to end or its group breaks. */
#include "tests/chaos/rank.h"

#include <pthread.h>

#define CALLS_PER_ROUND 3
#define REST_MICROSECONDS_MAX 4000
/* The first, and one for each of two losses. */
#define GROUPS_MAX 3

#define INSIDE(player, call) \
    ({ \
        (player)->crossings |= 1; \
        const colld_status returned = (call); \
        (player)->crossings += returned == COLLD_OK; \
        returned; \
    })

/* A rank's time in one group. */
struct spell {
    colld_group *group;
    struct stage *stage;
    struct player *player;
    uint64_t state;
    colld_status status; /* the first failure */
    char sentence[sizeof(((struct player *)NULL)->sentence)];
    struct exercise *watched[2][CALLS_PER_ROUND]; /* those of the last two rounds */
};

static void note(struct spell *spell, colld_status status)
{
    if (status == COLLD_OK || spell->status != COLLD_OK)
        return;
    spell->status = status;
    snprintf(spell->sentence, sizeof(spell->sentence), "%s", colld_last_error());
}

static void conclude(struct spell *spell, struct exercise *exercise, colld_status status)
{
    exercise_conclude(exercise, status);
    note(spell, status);
}

/* Non-blocking calls are all in flight at once, also beside blocking ones. */
static void make_calls(struct spell *spell, struct exercise **exercises)
{
    for (int i = 0; i < CALLS_PER_ROUND; i++) {
        struct exercise *exercise = exercises[i];
        colld_request **request = exercise->blocking ? NULL : &exercise->request;
        const colld_status status =
            INSIDE(spell->player, call_function(spell->group, &exercise->sample->arguments, request, NULL));
        if (exercise->blocking || status != COLLD_OK)
            conclude(spell, exercise, status);
    }
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        if (exercises[i]->request)
            conclude(spell, exercises[i], INSIDE(spell->player, colld_wait(exercises[i]->request, -1)));
}

static bool all_are_ending(struct spell *spell)
{
    uint8_t ending = spell->stage->ending;
    note(spell, INSIDE(spell->player,
                       colld_allreduce(spell->group, &ending, &ending, 1, COLLD_BOOL, COLLD_LAND, NULL)));
    return ending;
}

static void play_round(struct spell *spell, struct exercise **exercises)
{
    const int rank = colld_rank(spell->group), size = colld_size(spell->group);
    for (int i = 0; i < CALLS_PER_ROUND; i++) {
        exercise_free(exercises[i]);
        exercises[i] = exercise_new(rank, size, &spell->state);
    }

    /* One rank comes late, so that the others fall asleep in their calls. */
    const size_t rest = random_below(&spell->state, REST_MICROSECONDS_MAX);
    if (random_below(&spell->state, (size_t)size) == (size_t)rank)
        usleep((useconds_t)rest);
    make_calls(spell, exercises);
}

static void play_spell(struct spell *spell)
{
    for (bool turn = false, ending = false; !ending && spell->status == COLLD_OK; turn = !turn) {
        CHECK_OK(colld_set_timeout(spell->group, spell->stage->timeout_ms));
        play_round(spell, spell->watched[turn]);
        ending = all_are_ending(spell);
        spell->player->rounds += spell->status == COLLD_OK;
    }
}

static rank_set without_lost_ranks(rank_set members, colld_group *broken)
{
    int old[TEAM_RANKS_MAX], lost[TEAM_RANKS_MAX], size = 0;
    EACH(rank, members)
        old[size++] = rank;

    const int count = colld_lost_ranks(broken, lost, TEAM_RANKS_MAX);
    CHECK(count >= 0 && count < size);
    for (int i = 0; i < count; i++) {
        CHECK(lost[i] > (i ? lost[i - 1] : -1) && lost[i] < size);
        members &= ~(1U << old[lost[i]]);
    }
    return members;
}

static colld_group *shrink(struct player *player, colld_group *broken, int rank)
{
    colld_group *group;
    CHECK_OK(colld_set_timeout(broken, -1));
    CHECK_OK(colld_shrink(broken, &group));

    const rank_set members = without_lost_ranks(player->members, broken);
    CHECK(members >> rank & 1);
    CHECK(colld_size(group) == __builtin_popcount(members));
    CHECK(colld_rank(group) == __builtin_popcount(members & ((1U << rank) - 1)));
    CHECK(colld_completed_by_all(broken) <= colld_completed(broken));

    player->completed_by_all = colld_completed_by_all(broken);
    player->members = members;
    player->shrinks++;
    return group;
}

/* A thread, so that it can abort while the rank is blocked. */
static void *abort_on_request(void *context)
{
    const struct spell *spell = context;
    sem_wait(&spell->player->abort);
    spell->player->struck_at = spell->player->crossings;
    if (!spell->player->done)
        CHECK_OK(colld_abort(spell->group, ABORT_REASON));
    return NULL;
}

static void spell_end(struct spell *spell)
{
    for (int i = 0; i < 2 * CALLS_PER_ROUND; i++)
        exercise_free(spell->watched[i % 2][i / 2]);
    colld_leave(spell->group);
}

void play(struct rank *rank)
{
    struct stage *stage = (struct stage *)rank->argument;
    struct player *player = &stage->players[rank->rank];
    struct spell spells[GROUPS_MAX], *spell = spells;
    pthread_t aborter;

    for (size_t i = 0; i < GROUPS_MAX; i++)
        spells[i] = (struct spell){.stage = stage, .player = player, .state = stage->seed + i};
    spell->group = TAKE(rank->group);
    CHECK(pthread_create(&aborter, NULL, abort_on_request, spell) == 0);

    play_spell(spell);
    memcpy(player->sentence, spell->sentence, sizeof(player->sentence));
    player->failure = spell->status;

    for (; spell->status != COLLD_OK && stage->shrinkers >> rank->rank & 1; play_spell(++spell)) {
        CHECK(spell + 1 < spells + GROUPS_MAX);
        spell[1].group = shrink(player, spell->group, rank->rank);
    }

    player->done = true;
    sem_post(&player->abort);
    pthread_join(aborter, NULL);
    sem_wait(&stage->release);
    for (size_t i = 0; i < GROUPS_MAX; i++)
        spell_end(&spells[i]);
}
