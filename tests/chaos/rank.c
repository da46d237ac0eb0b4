/* A rank that makes random calls until it is told to end or its group breaks. */
#include "tests/chaos/rank.h"

#include <pthread.h>

#define CALLS_PER_ROUND 3
#define REST_MICROSECONDS_MAX 4000
/* The original group, and one for each of two shrinks. */
#define GROUPS_MAX 3

#define TRACK_CALL(rank_state, call) \
    ({ \
        (rank_state)->call_seq |= 1; \
        const colld_status returned = (call); \
        (rank_state)->call_seq += returned == COLLD_OK; \
        returned; \
    })

/* A rank's state while it is in one group. Each shrink starts a new epoch. */
struct epoch {
    colld_group *group;
    struct job_control *control;
    struct rank_state *rank_state;
    uint64_t state;
    colld_status status; /* the first failure */
    char message[sizeof(((struct rank_state *)NULL)->message)];
    struct checked_call *watched[2][CALLS_PER_ROUND]; /* the calls of the last two rounds */
};

static void record_failure(struct epoch *epoch, colld_status status)
{
    if (status == COLLD_OK || epoch->status != COLLD_OK)
        return;
    epoch->status = status;
    snprintf(epoch->message, sizeof(epoch->message), "%s", colld_last_error());
}

static void finish_call(struct epoch *epoch, struct checked_call *call, colld_status status)
{
    checked_call_finish(call, status);
    record_failure(epoch, status);
}

/* The non-blocking calls are all in flight at once, and stay so during the blocking ones. */
static void make_calls(struct epoch *epoch, struct checked_call **calls)
{
    for (int i = 0; i < CALLS_PER_ROUND; i++) {
        struct checked_call *call = calls[i];
        colld_request **request = call->blocking ? NULL : &call->request;
        const colld_status status = TRACK_CALL(
            epoch->rank_state, call_function(epoch->group, &call->sample->arguments, request, NULL));
        if (call->blocking || status != COLLD_OK)
            finish_call(epoch, call, status);
    }
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        if (calls[i]->request)
            finish_call(epoch, calls[i], TRACK_CALL(epoch->rank_state, colld_wait(calls[i]->request, -1)));
}

static bool all_are_ending(struct epoch *epoch)
{
    uint8_t ending = epoch->control->ending;
    record_failure(epoch, TRACK_CALL(epoch->rank_state, colld_allreduce(epoch->group, &ending, &ending, 1,
                                                                        COLLD_BOOL, COLLD_LAND, NULL)));
    return ending;
}

static void run_round(struct epoch *epoch, struct checked_call **calls)
{
    const int rank = colld_rank(epoch->group), size = colld_size(epoch->group);
    for (int i = 0; i < CALLS_PER_ROUND; i++) {
        checked_call_free(calls[i]);
        calls[i] = checked_call_new(rank, size, &epoch->state);
    }

    /* One rank comes late, so that the others fall asleep in their calls. */
    const size_t rest = random_below(&epoch->state, REST_MICROSECONDS_MAX);
    if (random_below(&epoch->state, (size_t)size) == (size_t)rank)
        usleep((useconds_t)rest);
    make_calls(epoch, calls);
}

static void run_epoch(struct epoch *epoch)
{
    for (bool turn = false, ending = false; !ending && epoch->status == COLLD_OK; turn = !turn) {
        CHECK_OK(colld_set_timeout(epoch->group, epoch->control->timeout_ms));
        run_round(epoch, epoch->watched[turn]);
        ending = all_are_ending(epoch);
        epoch->rank_state->rounds += epoch->status == COLLD_OK;
    }
}

static rank_set without_lost_ranks(rank_set members, colld_group *broken)
{
    int old[WORKLOAD_RANKS_MAX], lost[WORKLOAD_RANKS_MAX], size = 0;
    EACH(rank, members)
        old[size++] = rank;

    const int count = colld_lost_ranks(broken, lost, WORKLOAD_RANKS_MAX);
    CHECK(count >= 0 && count < size);
    for (int i = 0; i < count; i++) {
        CHECK(lost[i] > (i ? lost[i - 1] : -1) && lost[i] < size);
        members &= ~(1U << old[lost[i]]);
    }
    return members;
}

static colld_group *shrink(struct rank_state *rank_state, colld_group *broken, int rank)
{
    colld_group *group;
    CHECK_OK(colld_set_timeout(broken, -1));
    CHECK_OK(colld_shrink(broken, &group));

    const rank_set members = without_lost_ranks(rank_state->members, broken);
    CHECK(members >> rank & 1);
    CHECK(colld_size(group) == __builtin_popcount(members));
    CHECK(colld_rank(group) == __builtin_popcount(members & ((1U << rank) - 1)));
    CHECK(colld_completed_by_all(broken) <= colld_completed(broken));

    rank_state->completed_by_all = colld_completed_by_all(broken);
    rank_state->members = members;
    rank_state->shrinks++;
    return group;
}

/* Runs in its own thread, so that it can abort while the rank is blocked. */
static void *abort_on_request(void *context)
{
    const struct epoch *epoch = context;
    sem_wait(&epoch->rank_state->abort);
    epoch->rank_state->seq_at_fault = epoch->rank_state->call_seq;
    if (!epoch->rank_state->done)
        CHECK_OK(colld_abort(epoch->group, ABORT_REASON));
    return NULL;
}

static void epoch_end(struct epoch *epoch)
{
    for (int i = 0; i < 2 * CALLS_PER_ROUND; i++)
        checked_call_free(epoch->watched[i % 2][i / 2]);
    colld_leave(epoch->group);
}

void run_chaos_rank(struct rank *rank)
{
    struct job_control *control = (struct job_control *)rank->argument;
    struct rank_state *rank_state = &control->rank_states[rank->rank];
    struct epoch epochs[GROUPS_MAX], *epoch = epochs;
    pthread_t aborter;

    for (size_t i = 0; i < GROUPS_MAX; i++)
        epochs[i] = (struct epoch){.control = control, .rank_state = rank_state, .state = control->seed + i};
    epoch->group = TAKE(rank->group);
    CHECK(pthread_create(&aborter, NULL, abort_on_request, epoch) == 0);

    run_epoch(epoch);
    memcpy(rank_state->message, epoch->message, sizeof(rank_state->message));
    rank_state->failure = epoch->status;

    for (; epoch->status != COLLD_OK && control->shrinkers >> rank->rank & 1; run_epoch(++epoch)) {
        CHECK(epoch + 1 < epochs + GROUPS_MAX);
        epoch[1].group = shrink(rank_state, epoch->group, rank->rank);
    }

    rank_state->done = true;
    sem_post(&rank_state->abort);
    pthread_join(aborter, NULL);
    sem_wait(&control->release);
    for (size_t i = 0; i < GROUPS_MAX; i++)
        epoch_end(&epochs[i]);
}
