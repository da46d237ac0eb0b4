/* colld_descriptor, which tells an event loop that calls have finished. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "tests/harness/results.h"
#include "tests/harness/sample.h"

static int descriptor_of(colld_group *group)
{
    int fd;
    CHECK_OK(colld_descriptor(group, &fd));
    return fd;
}

static bool is_readable(int fd, int64_t within)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(within / MILLISECOND)) == 1;
}

/* Waits for the descriptor, and discards what is there. Returns 0 at its end. */
static ssize_t await_news(int fd)
{
    char news[4096];
    CHECK(is_readable(fd, TEST_TIMEOUT / 2));
    return read(fd, news, sizeof(news));
}

/* The last rank has no descriptor. It calls once the others have checked that theirs are not readable. */
static void check_wakening(const struct rank *rank, struct call_spec spec, struct call_mode mode)
{
    static int calls;
    const int silent = ++calls * (rank->size - 1);
    if (rank->rank == rank->size - 1) {
        job_await(rank->job, silent);
        CHECK_OK(sample_run(rank, spec, mode));
        return;
    }

    const int fd = descriptor_of(rank->group);
    CLEANUP(sample_free) struct sample *sample = sample_new(spec, rank->rank, rank->size, mode.shared);
    colld_request *request = sample_post(sample, rank->group);
    CHECK(!is_readable(fd, 2 * MILLISECOND));
    rank->job->count++;
    CHECK(await_news(fd) > 0);
    CHECK_OK(colld_wait(request, 0));
    CHECK(sample_is_right(sample));
}

static void poll_for_each_call(struct rank *rank)
{
    const size_t counts[] = {0, 1, 70000};
    for (uint32_t turn = 0; turn < FUNCTIONS * LENGTH(counts); turn++) {
        const struct call_spec spec = {turn / LENGTH(counts), counts[turn % LENGTH(counts)],
                                       (int)turn / 2 % rank->size, .salt = turn};
        check_wakening(rank, spec, call_mode_of(turn, rank->rank));
    }
}

TEST(a_descriptor_wakes_for_each_call_and_not_before_the_last_rank_posts)
{
    run_jobs("00 000 010 001", poll_for_each_call, NULL);
}

/* More calls than the descriptor could buffer, if each took a packet. */
static void run_an_event_loop(struct rank *rank)
{
    static colld_request *requests[1000];
    const int fd = descriptor_of(rank->group);
    for (size_t i = 0; i < LENGTH(requests); i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));

    for (size_t done = 0; done < LENGTH(requests);) {
        CHECK(await_news(fd) > 0);
        colld_status status = COLLD_OK;
        while (done < LENGTH(requests) && (status = colld_wait(requests[done], 0)) == COLLD_OK)
            done++;
        CHECK(status == COLLD_OK || status == COLLD_PENDING);
    }
}

TEST(an_event_loop_misses_none_of_many_calls)
{
    run_jobs("0 00 01", run_an_event_loop, NULL);
}

static void poll_for_a_mismatch(struct rank *rank)
{
    const int fd = descriptor_of(rank->group);
    colld_request *request;
    CHECK_OK(colld_fanin(rank->group, rank->rank, &request));
    CHECK(await_news(fd) > 0);
    CHECK_FAILS(colld_wait(request, 0), COLLD_ERR_MISMATCH, "passed root");
}

TEST(a_descriptor_wakes_for_a_call_that_fails)
{
    run_jobs("00 01", poll_for_a_mismatch, NULL);
}

/* Rank 1 has a call in flight, and rank 2 has none. */
static void poll_until_loss(struct rank *rank)
{
    const int fd = descriptor_of(rank->group);
    colld_request *request = NULL;
    if (rank->rank == 1)
        CHECK_OK(colld_barrier(rank->group, &request));
    rank->job->count++;
    if (rank->rank == 0)
        pause();

    CHECK(await_news(fd) == 0);
    check_loss(rank, rank->argument, request ? colld_wait(request, 0) : colld_barrier(rank->group, NULL));
    CHECK(await_news(fd) == 0);
}

static void lose_rank_0(const char *layout, bool with_its_daemon)
{
    struct job *job =
        job_start(layout, poll_until_loss, &(struct loss_case){.with_its_daemon = with_its_daemon});
    job_await(job, job->size);
    if (with_its_daemon)
        node_kill(0);
    job_kill_rank(job, 0);
    job_finish(job);
    if (with_its_daemon)
        node_start(0);
}

TEST(a_descriptor_ends_when_a_rank_or_a_daemon_is_killed)
{
    const char *const layouts[] = {"000", "011", "001"};
    cluster_start((struct cluster_options){.nodes = 2});
    for (size_t i = 0; i < 2 * LENGTH(layouts); i++)
        lose_rank_0(layouts[i / 2], i % 2);
    cluster_stop();
}

/* The calls that rank 0 made before it left were run without the daemon, where there is lending. */
static void poll_after_a_leave(struct rank *rank)
{
    const int fd = descriptor_of(rank->group);
    for (int i = 0; i < 3; i++)
        CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 0)
        return;
    CHECK(await_news(fd) == 0);
    CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_RANK_LOST, "has left");
}

TEST(a_descriptor_ends_when_a_rank_leaves_after_blocking_calls)
{
    run_jobs("00 01", poll_after_a_leave, NULL);
}

/* The plan keeps the group's memory alive. */
static void leave_with_a_descriptor(struct rank *rank)
{
    const int fd = descriptor_of(rank->group);
    colld_plan *plan;
    CHECK(descriptor_of(rank->group) == fd && fcntl(fd, F_GETFD) == FD_CLOEXEC);
    CHECK_FAILS(colld_descriptor(rank->group, NULL), COLLD_ERR_ARGUMENT, "not NULL");
    CHECK_OK(colld_prepare_barrier(rank->group, &plan));
    colld_leave(TAKE(rank->group));
    CHECK(fcntl(fd, F_GETFD) < 0 && errno == EBADF);
    colld_plan_free(plan);
}

TEST(a_group_has_one_descriptor_and_leaving_closes_it)
{
    cluster_start((struct cluster_options){.nodes = 1});
    EVENTUALLY(node_is_idle(0));
    const size_t before = count_descriptors(cluster.nodes[0].pid);
    for (int i = 0; i < 4; i++)
        job_finish(job_start("00", leave_with_a_descriptor, NULL));
    EVENTUALLY(count_descriptors(cluster.nodes[0].pid) <= before);
    cluster_stop();
}

/* A data thread that is polling its groups reads its work queue only now and then. */
static void watch_a_busy_group(struct rank *rank)
{
    int32_t *value = buffer_new(sizeof(*value), true);

    for (int round = 0; round < 50; round++) {
        colld_group *group;
        colld_request *request;
        struct pollfd watched = {.events = POLLIN};
        CHECK_OK(colld_split(rank->group, 0, 0, &group));
        CHECK_OK(colld_allreduce(group, value, value, 1, COLLD_INT32, COLLD_MAX, &request));
        CHECK_OK(colld_wait(request, -1));

        CHECK_OK(colld_descriptor(group, &watched.fd));
        CHECK_OK(colld_barrier(group, &request));
        CHECK(poll(&watched, 1, 30000) == 1);
        CHECK_OK(colld_wait(request, 0));
        colld_leave(group);
    }
}

TEST(the_first_call_after_asking_for_a_descriptor_is_signalled)
{
    run_job("0", true, watch_a_busy_group, NULL);
}

static void poll_seldom(struct rank *rank)
{
    colld_request *request;
    colld_status status = COLLD_PENDING;
    if (rank->rank == 1)
        return job_await(rank->job, 1);

    const int fd = descriptor_of(rank->group);
    CHECK_OK(colld_set_timeout(rank->group, 400));
    CHECK_OK(colld_barrier(rank->group, &request));
    for (int tick = 0; tick < 10 && status == COLLD_PENDING; tick++) {
        is_readable(fd, 250 * MILLISECOND);
        status = colld_wait(request, 0);
    }
    rank->job->count++;
    CHECK(status == COLLD_ERR_TIMEOUT);
}

TEST(a_call_times_out_however_seldom_an_event_loop_polls_it)
{
    run_job("00", true, poll_seldom, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_call_times_out_however_seldom_an_event_loop_polls_it),
        CLUSTER_TEST(the_first_call_after_asking_for_a_descriptor_is_signalled),
        CLUSTER_TEST(a_descriptor_wakes_for_each_call_and_not_before_the_last_rank_posts),
        CLUSTER_TEST(an_event_loop_misses_none_of_many_calls),
        CLUSTER_TEST(a_descriptor_wakes_for_a_call_that_fails),
        CLUSTER_TEST(a_descriptor_ends_when_a_rank_or_a_daemon_is_killed),
        CLUSTER_TEST(a_descriptor_ends_when_a_rank_leaves_after_blocking_calls),
        CLUSTER_TEST(a_group_has_one_descriptor_and_leaving_closes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
