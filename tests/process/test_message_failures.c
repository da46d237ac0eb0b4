/* Sends and receives that mismatch, lose their peer or time out. */
#include <signal.h>

#include "tests/harness/job.h"

static colld_status exchange(const struct rank *rank, int sender, int receiver, size_t count)
{
    int32_t data[4] = {0};
    return rank->rank == sender ? colld_send(rank->group, data, count, COLLD_INT32, receiver, 7, NULL)
                                : colld_recv(rank->group, data, count, COLLD_INT32, sender, 7, NULL);
}

static void disagree(struct rank *rank)
{
    int32_t data[2] = {rank->rank, rank->rank};
    if (rank->rank == 0)
        return;

    for (int any = 0; any < 2; any++) {
        const colld_status status =
            rank->rank == 2
                ? colld_send(rank->group, data, 2, COLLD_INT32, 1, 7, NULL)
                : colld_recv(rank->group, data, 1, COLLD_INT32, any ? COLLD_ANY_RANK : 2, 7, NULL);
        CHECK_FAILS(status, COLLD_ERR_MISMATCH,
                    "%s with tag 7 in group \"%s\": %s passed 1 int32, where rank 2 passed 2",
                    rank->rank == 2 ? "send to rank 1" : "recv from rank 2", rank->job->name,
                    job_rank_name(rank->job, 1));
        CHECK(data[0] == rank->rank);
    }

    if (rank->rank == 2)
        CHECK_FAILS(colld_send(rank->group, NULL, 2, COLLD_INT32, 1, 7, NULL), COLLD_ERR_ARGUMENT,
                    "NULL input");
    else
        CHECK_FAILS(exchange(rank, 2, 1, 2), COLLD_ERR_MISMATCH, "%s passed a NULL",
                    job_rank_name(rank->job, 2));
    CHECK_FAILS(colld_send(rank->group, data, 1, COLLD_INT32, COLLD_ANY_RANK, 0, NULL), COLLD_ERR_ARGUMENT,
                "no such rank");
    CHECK_FAILS(colld_recv(rank->group, data, 1, COLLD_INT32, 3, 0, NULL), COLLD_ERR_ARGUMENT,
                "no such rank");
    CHECK_FAILS(colld_recv(rank->group, data, 1, COLLD_INT32, 0, -1, NULL), COLLD_ERR_ARGUMENT, "negative");
    CHECK_OK(exchange(rank, 2, 1, 3));
}

TEST(a_disagreement_fails_both_ends_and_the_next_message_arrives)
{
    run_job("000 012", true, disagree, NULL);
}

/* Rank 3 is killed, after rank 0 has sent to it and rank 1 has begun to receive from any rank. */
static void lose_a_peer(struct rank *rank)
{
    const char *victim = job_rank_name(rank->job, 3);
    colld_request *request = NULL;
    int32_t number = 0;

    if (rank->rank == 0)
        CHECK_OK(colld_send(rank->group, &number, 1, COLLD_INT32, 3, 0, &request));
    if (rank->rank == 1)
        CHECK_OK(colld_recv(rank->group, &number, 1, COLLD_INT32, COLLD_ANY_RANK, 0, &request));
    rank->job->count++;
    job_await(rank->job, rank->rank == 3 ? INT32_MAX : rank->size + 1);

    if (request)
        CHECK_FAILS(colld_wait(request, -1), COLLD_ERR_RANK_LOST, "%s", victim);
    CHECK(exchange(rank, 3, rank->rank, 1) == COLLD_ERR_RANK_LOST && last_error_has("rank 3 "));
    if (rank->rank != 1)
        CHECK_OK(exchange(rank, 0, 2, 1));
}

TEST(a_dead_peer_is_named_and_other_ranks_go_on)
{
    cluster_start((struct cluster_options){.nodes = 3});
    for (int layout = 0; layout < 3; layout++) {
        struct job *job = job_start((const char *[]){"0000", "0110", "0112"}[layout], lose_a_peer, NULL);
        job_await(job, job->size);
        job_kill_rank(job, 3);
        job->count++;
        job_finish(job);
    }
    cluster_stop();
}

static void lose_a_node(struct rank *rank)
{
    colld_request *request;
    int32_t number;

    CHECK_OK(colld_recv(rank->group, &number, 1, COLLD_INT32, rank->rank == 2 ? 0 : 2, 0, &request));
    rank->job->count++;
    const colld_status status = colld_wait(request, -1);
    if (rank->rank == 2)
        return CHECK(status == COLLD_ERR_NO_DAEMON && last_error_has("the daemon of rank 2 "));
    CHECK_FAILS(status, COLLD_ERR_RANK_LOST, "%s was lost", job_rank_name(rank->job, 2));
    CHECK_FAILS(exchange(rank, 2, rank->rank, 1), COLLD_ERR_RANK_LOST, "%s was lost",
                job_rank_name(rank->job, 2));
}

TEST(a_peer_on_a_lost_node_is_named)
{
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *job = job_start("001", lose_a_node, NULL);
    job_await(job, job->size);
    node_kill(1);
    job_finish(job);
    cluster_stop();
}

static void leave_one_by_one(struct rank *rank)
{
    int32_t number;
    if (rank->rank) {
        job_await(rank->job, rank->rank - 1);
        usleep(20000);
        return CHECK_OK(exchange(rank, rank->rank, 0, 1));
    }

    for (int sender = 1; sender < rank->size; sender++, rank->job->count++)
        CHECK(colld_recv(rank->group, &number, 1, COLLD_INT32, COLLD_ANY_RANK, 7, NULL) == COLLD_OK &&
              colld_last_source() == sender);
    CHECK_FAILS(colld_recv(rank->group, &number, 1, COLLD_INT32, COLLD_ANY_RANK, 7, NULL),
                COLLD_ERR_RANK_LOST, "has left the group");
}

TEST(a_receive_from_any_rank_fails_only_when_all_others_have_left)
{
    run_job("0000 0123", true, leave_one_by_one, NULL);
}

static void time_out(struct rank *rank)
{
    const int source = *(const int *)rank->argument;
    int32_t number;

    if (rank->rank == 1) {
        CHECK_OK(colld_set_timeout(rank->group, 100));
        CHECK_FAILS(colld_recv(rank->group, &number, 1, COLLD_INT32, source, 0, NULL), COLLD_ERR_TIMEOUT,
                    "timed out after 0.1 s, waiting for %s",
                    source == 2 ? job_rank_name(rank->job, 2) : "any rank");
    } else if (rank->rank == 0) {
        CHECK_FAILS(exchange(rank, 2, 0, 1), COLLD_ERR_TIMEOUT, "%s timed out", job_rank_name(rank->job, 1));
    }
    rank->job->count += rank->rank != 2;
    job_await(rank->job, 2);
    CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_TIMEOUT);
}

TEST(a_timeout_names_the_peer_and_breaks_the_group)
{
    run_job("000 012", true, time_out, &(int){2});
    run_job("000 012", true, time_out, &(int){COLLD_ANY_RANK});
}

static void abort_the_group(struct rank *rank)
{
    colld_request *request;
    int32_t number;

    CHECK_OK(colld_recv(rank->group, &number, 1, COLLD_INT32,
                        rank->rank ? !(rank->rank - 1) + 1 : COLLD_ANY_RANK, 0, &request));
    CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 0)
        CHECK_OK(colld_abort(rank->group, "enough"));
    CHECK_FAILS(colld_wait(request, -1), COLLD_ERR_ABORTED, "enough");
    CHECK_FAILS(exchange(rank, (rank->rank + 1) % 3, rank->rank, 1), COLLD_ERR_ABORTED, "enough");
    rank->job->count++;
    job_await(rank->job, rank->size);
}

TEST(an_abort_fails_every_message)
{
    run_job("000 012", true, abort_the_group, NULL);
}

/* A pipeline whose first stage dies. The second shrinks, which releases the third. */
static void shrink_a_pipeline(struct rank *rank)
{
    colld_group *survivors;
    int32_t number = rank->rank;

    rank->job->count++;
    job_await(rank->job, rank->rank ? 0 : INT32_MAX);
    CHECK_FAILS(exchange(rank, rank->rank - 1, rank->rank, 1), COLLD_ERR_RANK_LOST, "rank 0 ");
    CHECK_OK(colld_shrink(rank->group, &survivors));
    CHECK_OK(rank->rank == 1 ? colld_send(survivors, &number, 1, COLLD_INT32, 1, 7, NULL)
                             : colld_recv(survivors, &number, 1, COLLD_INT32, 0, 7, NULL));
    CHECK(number == 1);
    colld_leave(survivors);
}

TEST(a_rank_that_shrinks_releases_its_peers)
{
    cluster_start((struct cluster_options){.nodes = 3});
    for (int spread = 0; spread < 2; spread++) {
        struct job *job = job_start(spread ? "012" : "000", shrink_a_pipeline, NULL);
        job_await(job, job->size);
        job_kill_rank(job, 0);
        job_finish(job);
    }
    cluster_stop();
}

enum ending {
    BY_ABORT,
    BY_TIMEOUT,
    BY_SHRINK,
    BY_DEATH
};

/* Rank 1 leaves. Rank 0 then ends the group, while rank 2 waits for any rank and rank 3 for rank 2. */
static void end_after_a_leave(struct rank *rank)
{
    const enum ending ending = *(const enum ending *)rank->argument;
    const colld_status expected[] = {COLLD_ERR_ABORTED, COLLD_ERR_TIMEOUT, COLLD_ERR_ABORTED,
                                     COLLD_ERR_RANK_LOST};
    colld_group *survivors;
    int32_t number;

    if (rank->rank == 1)
        return;
    CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_RANK_LOST, "has left the group");
    rank->job->count++;
    job_await(rank->job, rank->rank == 0 && ending == BY_DEATH ? INT32_MAX : 3);

    if (rank->rank == 0 && ending == BY_ABORT) {
        CHECK_OK(colld_abort(rank->group, "enough"));
    } else if (rank->rank == 0 && ending == BY_TIMEOUT) {
        CHECK_OK(colld_set_timeout(rank->group, 50));
        CHECK(exchange(rank, 3, 0, 1) == COLLD_ERR_TIMEOUT);
    } else if (rank->rank == 2 || (rank->rank == 3 && ending != BY_DEATH)) {
        CHECK_FAILS(
            colld_recv(rank->group, &number, 1, COLLD_INT32, rank->rank == 2 ? COLLD_ANY_RANK : 2, 0, NULL),
            expected[ending], "%s", job_rank_name(rank->job, 0));
    }
    if (ending == BY_SHRINK) {
        CHECK_OK(colld_shrink(rank->group, &survivors));
        colld_leave(survivors);
    }
    rank->job->count++;
    job_await(rank->job, ending == BY_DEATH ? 5 : 6);
}

TEST(a_rank_that_has_left_hides_no_later_failure)
{
    cluster_start((struct cluster_options){.nodes = 2});
    for (int turn = 0; turn < 8; turn++) {
        enum ending ending = (enum ending)(turn / 2);
        struct job *job = job_start(turn % 2 ? "0011" : "0000", end_after_a_leave, &ending);
        if (ending == BY_DEATH) {
            job_await(job, 3);
            job_kill_rank(job, 0);
        }
        job_finish(job);
    }
    cluster_stop();
}

static void exceed_the_limit(struct rank *rank)
{
    colld_request *request;
    int32_t number = 0;
    colld_status status = COLLD_OK;

    for (int tag = 0; rank->rank == 0 && status == COLLD_OK; tag++)
        status = colld_send(rank->group, &number, 1, COLLD_INT32, 1, tag, &request);
    if (rank->rank == 0)
        CHECK(status == COLLD_ERR_LIMIT && last_error_has("groups_per_user") && !last_error_has("channel"));
    else
        CHECK_FAILS(colld_recv(rank->group, &number, 1, COLLD_INT32, COLLD_ANY_RANK, 99, NULL),
                    COLLD_ERR_LIMIT, "groups_per_user");
    rank->job->count++;
    job_await(rank->job, rank->size);
}

TEST(a_message_past_the_limit_on_groups_breaks_its_group)
{
    run_jobs_with("00 01", "[limits]\ngroups_per_user = 8\n", exceed_the_limit, NULL);
}

static void wait_for_a_frozen_daemon(struct rank *rank)
{
    int32_t number;
    rank->job->count++;
    CHECK_FAILS(colld_recv(rank->group, &number, 1, COLLD_INT32, COLLD_ANY_RANK, 0, NULL),
                COLLD_ERR_NO_DAEMON, "has not answered for peer_timeout");
    rank->job->count++;
}

TEST(a_receive_from_any_rank_notices_a_frozen_daemon)
{
    cluster_start((struct cluster_options){.nodes = 2, .peer_timeout = "3s"});
    struct job *job = job_start("0", wait_for_a_frozen_daemon, NULL);
    job_await(job, 1);
    kill(cluster.nodes[0].pid, SIGSTOP);
    job_await(job, 2);
    kill(cluster.nodes[0].pid, SIGCONT);
    job_finish(job);
    cluster_stop();
}

static void leave_with_requests(struct rank *rank)
{
    colld_request *requests[2];
    int32_t numbers[2];

    for (int i = 0; i < 2; i++)
        CHECK_OK(
            colld_recv(rank->group, &numbers[i], 1, COLLD_INT32, i ? COLLD_ANY_RANK : 0, i, &requests[i]));
    colld_leave(TAKE(rank->group));
    for (int i = 0; i < 2; i++)
        CHECK_FAILS(colld_wait(requests[i], -1), COLLD_ERR_ABORTED, "left the group before");
}

TEST(requests_outlive_their_group)
{
    run_job("0", true, leave_with_requests, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_disagreement_fails_both_ends_and_the_next_message_arrives),
        CLUSTER_TEST(a_dead_peer_is_named_and_other_ranks_go_on),
        CLUSTER_TEST(a_peer_on_a_lost_node_is_named),
        CLUSTER_TEST(a_receive_from_any_rank_fails_only_when_all_others_have_left),
        CLUSTER_TEST(a_timeout_names_the_peer_and_breaks_the_group),
        CLUSTER_TEST(an_abort_fails_every_message),
        CLUSTER_TEST(a_rank_that_shrinks_releases_its_peers),
        CLUSTER_TEST(a_rank_that_has_left_hides_no_later_failure),
        CLUSTER_TEST(a_message_past_the_limit_on_groups_breaks_its_group),
        CLUSTER_TEST(a_receive_from_any_rank_notices_a_frozen_daemon),
        CLUSTER_TEST(requests_outlive_their_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
