/* Many calls in flight, ways to wait for them, and threads. */
#include <pthread.h>

#include "tests/harness/reference.h"
#include "tests/harness/sample.h"

static colld_request *post_pattern(const struct rank *rank, uint32_t *data, size_t count, uint32_t salt)
{
    colld_request *request;
    pattern_fill(data, count, rank->rank, salt);
    CHECK_OK(colld_allreduce(rank->group, data, data, count, COLLD_UINT32, COLLD_SUM, &request));
    return request;
}

#define IN_FLIGHT 1024

static void post_many(struct rank *rank)
{
    static uint32_t *data[IN_FLIGHT];
    static size_t counts[IN_FLIGHT];
    static colld_request *requests[IN_FLIGHT];
    uint64_t state = 1;

    for (uint32_t round = 0; round < 2; round++) {
        /* One rank posts them all before the others post any. */
        if (rank->rank != (int)round % rank->size)
            job_await(rank->job, (int)round + 1);
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            counts[i] = random_next(&state) % (i % 100 ? 40 : 100000);
            data[i] = buffer_new(counts[i] * sizeof(uint32_t), (i + (uint32_t)rank->rank) % 3 == 0);
            requests[i] = post_pattern(rank, data[i], counts[i], round + i);
        }
        rank->job->count += rank->rank == (int)round % rank->size;

        for (uint32_t turn = 0; turn < IN_FLIGHT; turn++) {
            const uint32_t i = (turn * 7 + (uint32_t)rank->rank * 300) % IN_FLIGHT;
            CHECK_OK(colld_wait(requests[i], -1));
            CHECK(pattern_is_summed(data[i], counts[i], rank->size, round + i));
            buffer_free(data[i], (i + (uint32_t)rank->rank) % 3 == 0);
        }
    }
}

TEST(many_calls_may_be_in_flight_and_be_waited_for_in_any_order)
{
    run_jobs("000 0112", post_many, NULL);
}

/* Each call has its own table, which must stay valid until the daemon reads it. */
static void post_many_v_forms(struct rank *rank)
{
    const enum function varied[] = {ALLTOALLV, GATHERV, REDUCE_SCATTERV, SCATTERV, ALLGATHERV};
    static struct sample *samples[IN_FLIGHT];
    static colld_request *requests[IN_FLIGHT];

    job_await(rank->job, rank->rank != 1);
    for (uint32_t i = 0; i < IN_FLIGHT; i++) {
        const struct call_spec spec = {varied[i % LENGTH(varied)], i % 101 ? i % 23 : 30000,
                                       (int)i / 7 % rank->size, i, i % 3 == 0};
        samples[i] = sample_new(spec, rank->rank, rank->size, (i + (uint32_t)rank->rank) % 4);
        requests[i] = sample_post(samples[i], rank->group);
    }
    rank->job->count++;
    for (size_t i = IN_FLIGHT; i-- > 0;)
        sample_finish(samples[i], requests[i]);
}

TEST(many_v_forms_may_be_in_flight)
{
    run_jobs("000 0112", post_many_v_forms, NULL);
}

static void post_too_many(struct rank *rank)
{
    static colld_request *requests[IN_FLIGHT + 1];
    if (rank->rank == 1) {
        job_await(rank->job, 1);
        colld_status status;
        while ((status = colld_barrier(rank->group, NULL)) == COLLD_OK)
            continue;
        CHECK(status == COLLD_ERR_LIMIT && last_error_names(rank->job, 0));
        return;
    }

    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));
    CHECK_FAILS(colld_barrier(rank->group, &requests[IN_FLIGHT]), COLLD_ERR_LIMIT, "more than 1024 calls");
    rank->job->count++;
    for (int i = 0; i < IN_FLIGHT; i++)
        CHECK(colld_wait(requests[i], -1) == COLLD_ERR_LIMIT);
}

TEST(a_post_past_the_limit_breaks_the_group_rather_than_wait)
{
    run_jobs("00 01", post_too_many, NULL);
}

/* The slot ring wraps many times in calls that bypass the daemon. Then a call needs the daemon again. */
static void lend_then_hand_over(struct rank *rank)
{
    uint32_t *data = buffer_new(KIB, true);
    for (uint32_t round = 0; round < 20; round++) {
        for (uint32_t i = 0; i < 2040 + round; i++)
            CHECK_OK(pattern_allreduce(rank->group, data, 2, i, true));
        CHECK_OK(pattern_allreduce(rank->group, data, 200, round, rank->rank != 0));
    }
}

TEST(the_daemon_catches_up_with_calls_that_it_never_saw)
{
    run_job("00", true, lend_then_hand_over, NULL);
}

static void count_idle(void *job)
{
    ((struct job *)job)->count++;
}

static void wait_for_a_late_rank(struct rank *rank)
{
    colld_request *request;
    if (rank->rank == 1) {
        job_await(rank->job, 20);
        CHECK_OK(colld_barrier(rank->group, NULL));
        return;
    }

    CHECK_OK(colld_barrier(rank->group, &request));
    CHECK(colld_wait(request, 0) == COLLD_PENDING);
    const int64_t start = clock_now();
    CHECK(colld_wait(request, 30) == COLLD_PENDING);
    CHECK(clock_now() - start >= 30 * MILLISECOND);

    /* The other rank makes its call only after the callback has run. */
    colld_set_idle(count_idle, rank->job);
    CHECK_OK(colld_wait(request, -1));
}

TEST(a_wait_can_poll_or_keep_other_work_moving)
{
    run_jobs("00 01", wait_for_a_late_rank, NULL);
}

static void join_and_leave_often(struct rank *thread)
{
    for (uint32_t round = 0; round < 10; round++) {
        colld_group *group;
        CHECK_OK(colld_join(thread->job->name, thread->rank, thread->size, &group));
        for (uint32_t i = 0; i < 20; i++) {
            const size_t count = (size_t)1 << i % 18;
            const bool shared = (i + (uint32_t)thread->rank) % 2;
            uint32_t *data = buffer_new(count * sizeof(*data), shared);
            CHECK_OK(pattern_allreduce(group, data, count, i, (round + (uint32_t)thread->rank) % 3));
            buffer_free(data, shared);
        }
        colld_leave(group);
    }
}

static void start_rank_threads(struct rank *process)
{
    run_threads(process, 4, join_and_leave_often);
}

TEST(threads_of_one_process_can_be_ranks)
{
    cluster_start((struct cluster_options){.nodes = 2});
    job_finish(job_start_unjoined("0", start_rank_threads, NULL));
    job_finish(job_start_unjoined("01", start_rank_threads, NULL));
    cluster_stop();
}

static void *wait_in_thread(void *request)
{
    CHECK_OK(colld_wait(request, -1));
    return NULL;
}

/* The other rank comes only when the second call has been posted. */
static void post_while_another_thread_waits(struct rank *rank)
{
    colld_request *first, *second;
    pthread_t waiter;
    if (rank->rank == 1)
        job_await(rank->job, 1);

    CHECK_OK(colld_barrier(rank->group, &first));
    CHECK(pthread_create(&waiter, NULL, wait_in_thread, first) == 0);
    usleep(20000);
    CHECK_OK(colld_barrier(rank->group, &second));
    rank->job->count++;
    CHECK_OK(colld_wait(second, -1));
    pthread_join(waiter, NULL);
}

TEST(a_waiting_thread_does_not_keep_others_from_posting)
{
    run_jobs("00", post_while_another_thread_waits, NULL);
}

static void *block_in_thread(void *group)
{
    CHECK_OK(colld_barrier(group, NULL));
    return NULL;
}

/* The other rank makes its second call only when this one has collected its first. */
static void wait_while_another_thread_blocks(struct rank *rank)
{
    colld_request *first;
    pthread_t blocked_thread;
    CHECK_OK(colld_barrier(rank->group, &first));
    if (rank->rank == 1) {
        CHECK_OK(colld_wait(first, -1));
        while (!*(_Atomic uint64_t *)&rank->job->notes[0])
            usleep(1000);
        CHECK_OK(colld_barrier(rank->group, NULL));
        return;
    }

    colld_set_idle(count_idle, rank->job);
    CHECK(pthread_create(&blocked_thread, NULL, block_in_thread, rank->group) == 0);
    job_await(rank->job, 1);
    CHECK_OK(colld_wait(first, -1));
    *(_Atomic uint64_t *)&rank->job->notes[0] = true;
    pthread_join(blocked_thread, NULL);
}

TEST(a_blocked_thread_does_not_keep_others_from_collecting_earlier_calls)
{
    run_jobs("00 01", wait_while_another_thread_blocks, NULL);
}

static void *set_idle_for_ever(void *job)
{
    for (;;)
        colld_set_idle(count_idle, job);
    return NULL;
}

static void fork_beside_a_thread(struct rank *rank)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, set_idle_for_ever, rank->job) == 0);
    for (int i = 0; i < 30; i++) {
        const pid_t child = child_fork();
        if (child == 0) {
            CHECK_OK(colld_join("child", 0, 1, &rank->group));
            colld_leave(rank->group);
            _exit(0);
        }
        CHECK(child_wait(child) == 0);
    }
    _exit(0);
}

TEST(a_child_can_join_whatever_its_parents_threads_were_doing)
{
    run_job("0", true, fork_beside_a_thread, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(many_calls_may_be_in_flight_and_be_waited_for_in_any_order),
        CLUSTER_TEST(many_v_forms_may_be_in_flight),
        CLUSTER_TEST(a_post_past_the_limit_breaks_the_group_rather_than_wait),
        CLUSTER_TEST(the_daemon_catches_up_with_calls_that_it_never_saw),
        CLUSTER_TEST(a_wait_can_poll_or_keep_other_work_moving),
        CLUSTER_TEST(threads_of_one_process_can_be_ranks),
        CLUSTER_TEST(a_waiting_thread_does_not_keep_others_from_posting),
        CLUSTER_TEST(a_blocked_thread_does_not_keep_others_from_collecting_earlier_calls),
        CLUSTER_TEST(a_child_can_join_whatever_its_parents_threads_were_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
