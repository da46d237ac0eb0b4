/* Survivors get one smaller group. */
#include <signal.h>

#include "tests/harness/reference.h"
#include "tests/harness/survival.h"

/* Most of five nodes are then not neighbours. */
#define SPARSE "[tuning]\nradix = 2\n"

struct loss {
    uint64_t ranks;
    int node; /* whose daemon is killed instead of them, or -1 */
    size_t count;
};

static void kill_ranks(struct job *job, uint64_t ranks)
{
    /* All are stopped first, so that none shrinks when another dies. */
    for (int rank = 0; rank < job->size; rank++)
        if (ranks & RANK_BIT(rank))
            kill(job->pids[rank], SIGSTOP);
    for (int rank = 0; rank < job->size; rank++)
        if (ranks & RANK_BIT(rank))
            job_kill_rank(job, rank);
}

/* A name always has the same coordinator, so a test that targets each node in turn also targets the
 * coordinator. */
static void join_with_a_long_timeout(struct rank *rank)
{
    CHECK_OK(colld_join("same", rank->rank, rank->size, &rank->group));
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
}

static void shrink_after_the_loss(struct rank *rank)
{
    const struct loss *loss = rank->argument;
    const uint64_t all = job_ranks(rank->job);
    join_with_a_long_timeout(rank);
    const colld_status status = sum_until_failure(rank->group, loss->count, &rank->job->count);

    if (loss->ranks & RANK_BIT(rank->rank)) {
        CHECK(status == COLLD_ERR_NO_DAEMON);
        CHECK(colld_shrink(rank->group, &(colld_group *){NULL}) == COLLD_ERR_NO_DAEMON);
        return;
    }
    CHECK(status == COLLD_ERR_RANK_LOST);
    job_await(rank->job, rank->size + 1);
    check_shrink(rank, all, all & ~loss->ranks);
}

static void lose(const char *layout, struct loss loss)
{
    fprintf(stderr, "layout %s loses ranks %#jx, daemon %d\n", layout, (uintmax_t)loss.ranks, loss.node);
    struct job *job = job_start_unjoined(layout, shrink_after_the_loss, &loss);
    job_await(job, job->size);
    if (loss.node < 0)
        kill_ranks(job, loss.ranks);
    else
        node_kill(loss.node);
    job->count++;
    job_finish(job);
    if (loss.node >= 0)
        node_start(loss.node);
}

TEST(survivors_of_a_killed_rank_keep_their_order)
{
    cluster_start((struct cluster_options){.nodes = 5, .config = SPARSE});
    lose("00", (struct loss){RANK_BIT(0), -1, 2});
    lose("01", (struct loss){RANK_BIT(0), -1, 2});
    lose("0000", (struct loss){RANK_BIT(2), -1, MIB});
    for (int victim = 0; victim < 7; victim++)
        lose("3012340", (struct loss){RANK_BIT(victim), -1, victim % 2 ? 2 : 100000});
    cluster_stop();
}

TEST(survivors_of_all_the_ranks_of_any_node_shrink)
{
    cluster_start((struct cluster_options){.nodes = 5, .config = SPARSE});
    for (int node = 0; node < 5; node++)
        lose("0123401234", (struct loss){RANK_BIT(node) | RANK_BIT(node + 5), -1, 1000});
    lose("01234", (struct loss){RANK_BIT(1) | RANK_BIT(2) | RANK_BIT(4), -1, 1000});
    cluster_stop();
}

/* More nodes than the coordinator notifies directly, and several levels of their tree. */
TEST(survivors_on_twenty_nodes_shrink)
{
    const char *layout = "0123456789abcdefghij";
    cluster_start((struct cluster_options){.nodes = 20, .config = SPARSE});
    lose(layout, (struct loss){RANK_BIT(0) | RANK_BIT(9) | RANK_BIT(16), -1, 2});
    for (int node = 0; node < 20; node += 6)
        lose(layout, (struct loss){RANK_BIT(node), node, node % 4 ? 2 : 100000});
    cluster_stop();
}

TEST(survivors_of_any_killed_daemon_shrink)
{
    cluster_start((struct cluster_options){.nodes = 5, .config = SPARSE});
    for (int node = 0; node < 5; node++)
        lose("0123401234", (struct loss){RANK_BIT(node) | RANK_BIT(node + 5), node, node % 2 ? 2 : 100000});
    cluster_stop();
}

static void shrink_twice(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job), fewer = all & ~RANK_BIT(1);
    join_with_a_long_timeout(rank);
    CHECK(sum_until_failure(rank->group, 1000, &rank->job->count) == COLLD_ERR_RANK_LOST);
    check_shrink(rank, all, fewer);

    /* It is known by its new rank. */
    CHECK(sum_until_failure(rank->group, 1000, &rank->job->count) == COLLD_ERR_RANK_LOST);
    CHECK(last_error_has("in group \"same\"") &&
          last_error_has("rank 2 (pid %d ", abs((pid_t)rank->job->pids[3])));
    check_shrink(rank, fewer, fewer & ~RANK_BIT(3));
}

TEST(a_shrunk_group_can_be_shrunk)
{
    const char *const layouts[] = {"00000", "01201", "01234"};
    cluster_start((struct cluster_options){.nodes = 5, .config = SPARSE});
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        struct job *job = job_start_unjoined(layouts[i], shrink_twice, NULL);
        job_await(job, 5);
        job_kill_rank(job, 1);
        job_await(job, 9);
        job_kill_rank(job, 3);
        job_finish(job);
    }
    cluster_stop();
}

struct double_loss {
    int first, second;
    bool with_its_daemon; /* the second */
    int64_t delay; /* from the second's call of colld_shrink to its death */
};

static void die_after(int64_t delay)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay + 1}, NULL) == 0);
}

static void shrink_until_both_are_gone(struct rank *rank)
{
    const struct double_loss *loss = rank->argument;
    join_with_a_long_timeout(rank);
    CHECK(sum_until_failure(rank->group, 1000, &rank->job->count) == COLLD_ERR_RANK_LOST);
    if (rank->rank == loss->second) {
        colld_group *shrunk;
        rank->job->count++;
        if (!loss->with_its_daemon)
            die_after(loss->delay);
        colld_shrink(rank->group, &shrunk);
        pause();
    }

    for (int shrinks = 1;; shrinks++) {
        colld_group *broken = rank->group;
        CHECK(shrinks <= 2);
        CHECK_OK(colld_shrink(broken, &rank->group));
        colld_leave(broken);
        if (colld_size(rank->group) < rank->size - 1)
            break;
        CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST);
    }
    check_members(rank, job_ranks(rank->job) & ~RANK_BIT(loss->first) & ~RANK_BIT(loss->second));
}

static void lose_two(bool with_its_daemon, int rounds)
{
    uint64_t random = number_from_environment("SEED", 1);
    cluster_start((struct cluster_options){.nodes = 5, .config = SPARSE});
    for (uint64_t round = number_from_environment("ROUNDS", rounds); round > 0; round--) {
        struct double_loss loss = {.first = (int)(random_next(&random) % 5),
                                   .with_its_daemon = with_its_daemon};
        loss.second = (loss.first + 1 + (int)(random_next(&random) % 4)) % 5;
        loss.delay = (int64_t)(random_next(&random) % (10 * MICROSECOND << round % 10));
        const char *layout = with_its_daemon || round % 3 ? "01234" : "01201";
        fprintf(stderr, "layout %s loses rank %d, and %d after %jd ns\n", layout, loss.first, loss.second,
                (intmax_t)loss.delay);

        struct job *job = job_start_unjoined(layout, shrink_until_both_are_gone, &loss);
        job_await(job, job->size);
        job_kill_rank(job, loss.first);
        if (with_its_daemon) {
            /* job_await polls too slowly to catch a shrink in progress. */
            for (const int64_t end = clock_now() + TEST_TIMEOUT;
                 job->count == job->size && clock_now() < end;)
                usleep(20);
            usleep((useconds_t)(loss.delay / MICROSECOND));
            node_kill(loss.second);
        }
        for (int rank = 0; rank < job->size; rank++)
            if (rank != loss.first && rank != loss.second)
                job_finish_rank(job, rank);
        job_kill_rank(job, loss.second);
        job_finish(job);
        if (with_its_daemon)
            node_start(loss.second);
    }
    cluster_stop();
}

TEST(survivors_end_in_one_group_whenever_a_second_rank_dies)
{
    lose_two(false, 40);
}

TEST(survivors_end_in_one_group_whenever_a_daemon_dies_in_their_shrink)
{
    lose_two(true, 20);
}

/* Ranks 1 and 3 stop. The first is killed, and the second goes on when the others have shrunk. */
static void shrink_without_the_stopped(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job), rest = all & ~RANK_BIT(1) & ~RANK_BIT(3);
    rank->job->count++;
    if (rank->rank == 1)
        pause();
    if (rank->rank == 3) {
        job_await(rank->job, 2 * rank->size + 1);
        CHECK_OK(colld_set_timeout(rank->group, 2000));
        CHECK(colld_shrink(rank->group, &(colld_group *){NULL}) == COLLD_ERR_TIMEOUT);
        rank->job->count++;
        return;
    }

    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_RANK_LOST);
    CHECK_OK(colld_set_timeout(rank->group, 2000));
    check_shrink(rank, all, rest);
    CHECK_OK(colld_set_timeout(rank->group, -1));
    rank->job->count++;
    job_await(rank->job, 2 * rank->size + 2);
    check_members(rank, rest);
}

TEST(a_stopped_rank_is_left_out_at_the_timeout_and_refused_when_it_comes)
{
    const char *const layouts[] = {"00000", "01201", "01234", "0123456789abcdefghij", "jihgfedcba9876543210"};
    struct job *jobs[LENGTH(layouts)];
    cluster_start((struct cluster_options){.nodes = 20, .config = SPARSE});
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        jobs[i] = job_start(layouts[i], shrink_without_the_stopped, NULL);
        job_await(jobs[i], jobs[i]->size);
        kill(jobs[i]->pids[3], SIGSTOP);
        job_kill_rank(jobs[i], 1);
    }
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        job_await(jobs[i], 2 * jobs[i]->size - 2);
        jobs[i]->count = 2 * jobs[i]->size + 1;
        kill(jobs[i]->pids[3], SIGCONT);
        job_finish(jobs[i]);
    }
    cluster_stop();
}

static void shrink_at_once(struct rank *rank)
{
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    check_shrink(rank, job_ranks(rank->job), job_ranks(rank->job));
}

TEST(a_shrink_waits_for_nodes_that_have_yet_to_hear_of_the_group)
{
    cluster_start((struct cluster_options){.nodes = 20, .config = SPARSE});
    for (int turn = 0; turn < 10; turn++)
        jobs_at_once("0123456789abcdefghij 0123456789abcdefghij jihgfedcba9876543210 0123456789abc",
                     shrink_at_once, NULL);
    cluster_stop();
}

static void shrink_with_no_room_on_node_8(struct rank *rank)
{
    colld_group *shrunk = NULL;
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    CHECK_FAILS(colld_shrink(rank->group, &shrunk) ?: colld_barrier(shrunk, NULL), COLLD_ERR_LIMIT,
                "cannot set the group up");
    colld_leave(shrunk);
}

/* Among 13 nodes, node 9's only neighbour is node 8, and the coordinator notifies neither directly. */
TEST(a_node_that_cannot_set_the_survivors_up_tells_those_behind_it)
{
    const char *low_memory = SPARSE "[limits]\nmemory_per_user = 4M\n";
    cluster_start(
        (struct cluster_options){.nodes = 13, .config = SPARSE, .node_configs = {[8] = low_memory}});
    job_finish(job_start("0123456789abc", shrink_with_no_room_on_node_8, NULL));
    cluster_stop();
}

/* Rank 0 shrinks first, and the others hear of it in a call. */
static void shrink_a_healthy_group(struct rank *rank)
{
    const uint64_t all = job_ranks(rank->job);
    CHECK_OK(colld_set_timeout(rank->group, ENDLESS_MS));
    for (int round = 0; round < 3; round++) {
        CHECK(colld_lost_ranks(rank->group, NULL, 0) == 0);
        rank->job->count++;
        job_await(rank->job, (round + 1) * rank->size);
        if (rank->rank != 0 && round != 1)
            CHECK(colld_barrier(rank->group, NULL) != COLLD_OK && last_error_names(rank->job, 0));
        check_shrink(rank, all, all);
    }
}

TEST(shrinking_a_healthy_group_breaks_it_and_loses_nobody)
{
    run_jobs("0 000 0120", shrink_a_healthy_group, NULL);
}

/* After three calls rank 2 dies, and then rank 3 leaves. */
static void count_calls_and_losses(struct rank *rank)
{
    colld_group *broken = rank->group;
    int lost[] = {-1, -1};
    CHECK_OK(colld_set_timeout(broken, ENDLESS_MS));
    for (uint64_t calls = 0; calls < 3; calls++) {
        CHECK(colld_completed(broken) == calls);
        CHECK_OK(colld_barrier(broken, NULL));
    }
    rank->job->count++;
    if (rank->rank == 2)
        pause();

    CHECK(colld_barrier(broken, NULL) == COLLD_ERR_RANK_LOST);
    CHECK(colld_completed(broken) == 3 && colld_completed_by_all(broken) == 0);
    CHECK(colld_lost_ranks(broken, lost, 2) == 1 && lost[0] == 2 && lost[1] == -1);
    rank->job->count++;
    job_await(rank->job, 2 * rank->size - 1);
    if (rank->rank == 3)
        return;

    CHECK_OK(colld_shrink(broken, &rank->group));
    CHECK(colld_lost_ranks(broken, lost, 1) == 2 && lost[0] == 2 && lost[1] == -1);
    CHECK(colld_completed_by_all(broken) == 3 && colld_completed(rank->group) == 0);
    colld_leave(broken);
}

TEST(lost_ranks_are_those_that_broke_the_group_and_then_all_that_were_left_out)
{
    cluster_start((struct cluster_options){.nodes = 3});
    for (int i = 0; i < 2; i++) {
        struct job *job = job_start(i ? "0121" : "0000", count_calls_and_losses, NULL);
        job_await(job, job->size);
        job_kill_rank(job, 2);
        job_finish(job);
    }
    cluster_stop();
}

static void compare_completed_calls(struct rank *rank)
{
    colld_group *broken = rank->group;
    CLEANUP(free) uint32_t *data = buffer_new(MIB, false);
    uint64_t calls = 0, least;
    /* The root of a bcast is done before the others. */
    for (; colld_bcast(broken, data, MIB, COLLD_BYTE, 0, NULL) == COLLD_OK; calls++)
        rank->job->count += calls == 0;

    CHECK_OK(colld_shrink(broken, &rank->group));
    CHECK_OK(colld_allreduce(rank->group, &calls, &least, 1, COLLD_UINT64, COLLD_MIN, NULL));
    CHECK(colld_completed(broken) == calls && colld_completed_by_all(broken) == least);
    colld_leave(broken);
}

TEST(the_calls_completed_by_all_are_those_of_the_slowest_survivor)
{
    cluster_start((struct cluster_options){.nodes = 4, .config = SPARSE});
    for (int i = 0; i < 12; i++) {
        struct job *job = job_start("01231", compare_completed_calls, NULL);
        job_await(job, job->size);
        job_kill_rank(job, i % job->size);
        job_finish(job);
    }
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(survivors_of_a_killed_rank_keep_their_order),
        CLUSTER_TEST(survivors_of_all_the_ranks_of_any_node_shrink),
        CLUSTER_TEST(survivors_on_twenty_nodes_shrink),
        CLUSTER_TEST(survivors_of_any_killed_daemon_shrink),
        CLUSTER_TEST(a_shrunk_group_can_be_shrunk),
        CLUSTER_TEST(survivors_end_in_one_group_whenever_a_second_rank_dies),
        CLUSTER_TEST(survivors_end_in_one_group_whenever_a_daemon_dies_in_their_shrink),
        CLUSTER_TEST(a_stopped_rank_is_left_out_at_the_timeout_and_refused_when_it_comes),
        CLUSTER_TEST(a_shrink_waits_for_nodes_that_have_yet_to_hear_of_the_group),
        CLUSTER_TEST(a_node_that_cannot_set_the_survivors_up_tells_those_behind_it),
        CLUSTER_TEST(shrinking_a_healthy_group_breaks_it_and_loses_nobody),
        CLUSTER_TEST(lost_ranks_are_those_that_broke_the_group_and_then_all_that_were_left_out),
        CLUSTER_TEST(the_calls_completed_by_all_are_those_of_the_slowest_survivor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
