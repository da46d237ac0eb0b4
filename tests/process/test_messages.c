/* Sends and receives: what arrives, in which order, and without whom. */
#include <pthread.h>
#include <signal.h>

#include "tests/harness/background_job.h"

/* More than a rank keeps open while they are idle. */
#define MANY_TAGS 150

static int next_rank(const struct rank *rank)
{
    return (rank->rank + 1) % rank->size;
}

static int previous_rank(const struct rank *rank)
{
    return (rank->rank + rank->size - 1) % rank->size;
}

static void send_number(const struct rank *rank, int64_t number, int peer, int tag)
{
    CHECK_OK(colld_send(rank->group, &number, 1, COLLD_INT64, peer, tag, NULL));
}

static int64_t receive_number(const struct rank *rank, int peer, int tag)
{
    int64_t number = -1;
    CHECK_OK(colld_recv(rank->group, &number, 1, COLLD_INT64, peer, tag, NULL));
    return number;
}

/* The bits of `mode` choose the kinds of memory, which end blocks, and whether the source is named. */
static void pass_round_the_ring(const struct rank *rank, size_t count, unsigned mode)
{
    const int source = mode & 8 ? COLLD_ANY_RANK : previous_rank(rank);
    uint32_t *out = buffer_new(4 * count + 4, mode & 1), *in = buffer_new(4 * count + 4, mode & 2);
    colld_request *request;

    pattern_fill(out, count, rank->rank, mode);
    in[count] = 7;
    if (mode & 4) {
        CHECK_OK(colld_recv(rank->group, in, count, COLLD_UINT32, source, 5, &request));
        CHECK_OK(colld_send(rank->group, out, count, COLLD_UINT32, next_rank(rank), 5, NULL));
    } else {
        CHECK_OK(colld_send(rank->group, out, count, COLLD_UINT32, next_rank(rank), 5, &request));
        CHECK_OK(colld_recv(rank->group, in, count, COLLD_UINT32, source, 5, NULL));
    }
    CHECK_OK(colld_wait(request, -1));
    CHECK(pattern_is_of(in, count, previous_rank(rank), mode) && in[count] == 7);
    CHECK(colld_last_source() == previous_rank(rank));
    buffer_free(out, mode & 1);
    buffer_free(in, mode & 2);
}

static void pass_every_kind(struct rank *rank)
{
    static const size_t counts[] = {0, 1, 21, 3000, 70000, 600000};
    for (size_t i = 0; i < LENGTH(counts); i++)
        for (unsigned mode = 0; mode < 16; mode++)
            pass_round_the_ring(rank, counts[i], mode);
    CHECK(colld_completed(rank->group) == 0);
}

TEST(every_size_memory_and_mode_arrives)
{
    run_jobs("0 00 01 012", pass_every_kind, NULL);
}

static void receive_tags_backwards(struct rank *rank)
{
    int64_t numbers[MANY_TAGS][2];
    colld_request *requests[MANY_TAGS][2];

    for (int tag = 0; tag < MANY_TAGS; tag++) {
        for (int i = 0; i < 2; i++) {
            numbers[tag][i] = 2 * tag + i;
            CHECK_OK(colld_send(rank->group, &numbers[tag][i], 1, COLLD_INT64, next_rank(rank), tag,
                                &requests[tag][i]));
        }
    }
    for (int tag = MANY_TAGS - 1; tag >= 0; tag--)
        for (int i = 0; i < 2; i++)
            CHECK(receive_number(rank, tag % 3 ? previous_rank(rank) : COLLD_ANY_RANK, tag) == 2 * tag + i);
    for (int tag = 0; tag < MANY_TAGS; tag++)
        for (int i = 0; i < 2; i++)
            CHECK_OK(colld_wait(requests[tag][i], -1));
}

TEST(tags_match_in_any_order_and_each_keeps_its_own)
{
    run_job("00 01", true, receive_tags_backwards, NULL);
}

/* Tags come back after about as many others as stay open, so that both ends race with a close. */
static void cycle_tags(struct rank *rank)
{
    for (int turn = 0; turn < 700; turn++) {
        const int tag = turn < 200 ? 1000 + turn : turn % (64 + turn / 100 - 2);
        if (rank->rank == 0)
            send_number(rank, turn, 1, tag);
        else
            CHECK(receive_number(rank, turn % 5 ? 0 : COLLD_ANY_RANK, tag) == turn);
    }
}

TEST(any_number_of_tags_needs_few_groups)
{
    run_jobs_with("00 01", "[limits]\ngroups_per_user = 140\n", cycle_tags, NULL);
}

static void post_and_sleep(struct rank *rank)
{
    const size_t count = 300000;
    uint32_t *data = buffer_new(4 * count, true);
    colld_request *request;

    pattern_fill(data, count, rank->rank, 1);
    job_await(rank->job, rank->rank == *(const int *)rank->argument ? 0 : 1);
    if (rank->rank == 0)
        CHECK_OK(colld_send(rank->group, data, count, COLLD_UINT32, 1, 0, &request));
    else
        CHECK_OK(colld_recv(rank->group, data, count, COLLD_UINT32, 0, 0, &request));
    rank->job->count++;

    while (rank->rank == 1 && !pattern_is_of(data, count, 0, 1))
        usleep(1000);
    rank->job->count += rank->rank == 1 ? 2 : 0;
    job_await(rank->job, 4);
    CHECK_OK(colld_wait(request, -1));
    buffer_free(data, true);
}

TEST(a_message_is_posted_without_its_peer_and_arrives_without_either)
{
    for (int first = 0; first < 2; first++)
        run_job("00 01", true, post_and_sleep, &first);
}

static void gather_from_anyone(struct rank *rank)
{
    int64_t next[JOB_RANKS_MAX] = {0};
    for (int i = 0; i < 50 && rank->rank; i++)
        send_number(rank, 1000 * rank->rank + i, 0, 3);

    for (int i = 0; i < 50 * (rank->size - 1) && !rank->rank; i++) {
        const int64_t number = receive_number(rank, COLLD_ANY_RANK, 3);
        const int source = colld_last_source();
        CHECK(source > 0 && number == INT64_C(1000) * source + next[source]++);
    }
}

TEST(a_receive_from_any_rank_takes_each_message_once_and_in_order)
{
    run_job("0000 0112", true, gather_from_anyone, NULL);
}

static void receive_behind_a_wildcard(struct rank *rank)
{
    int64_t first = 0, second = 0;
    colld_request *requests[2];

    if (rank->rank == 0) {
        CHECK_OK(colld_recv(rank->group, &first, 1, COLLD_INT64, COLLD_ANY_RANK, 0, &requests[0]));
        CHECK_OK(colld_recv(rank->group, &second, 1, COLLD_INT64, 1, 0, &requests[1]));
        rank->job->count++;
    } else {
        job_await(rank->job, 1);
        send_number(rank, 1, 0, 0);
        send_number(rank, 2, 0, 0);
    }
    CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 0) {
        CHECK_OK(colld_wait(requests[1], -1));
        CHECK_OK(colld_wait(requests[0], -1));
        CHECK(first == 1 && second == 2);
    }
}

TEST(a_receive_from_any_rank_is_not_overtaken_and_matches_during_a_collective)
{
    run_job("00 01", true, receive_behind_a_wildcard, NULL);
}

/* Rank 1 enters the barrier only after its send has been received. */
static void poll_beside_a_wildcard(struct rank *rank)
{
    colld_request *receive, *barrier;
    int64_t number = 0;
    if (rank->rank == 1) {
        job_await(rank->job, 1);
        send_number(rank, 5, 0, 0);
        return CHECK_OK(colld_barrier(rank->group, NULL));
    }

    CHECK_OK(colld_recv(rank->group, &number, 1, COLLD_INT64, COLLD_ANY_RANK, 0, &receive));
    CHECK_OK(colld_barrier(rank->group, &barrier));
    rank->job->count++;
    colld_status status;
    while ((status = colld_wait(barrier, 0)) == COLLD_PENDING)
        sched_yield();
    CHECK(status == COLLD_OK && colld_wait(receive, -1) == COLLD_OK && number == 5);
}

TEST(polling_another_request_matches_a_receive_from_any_rank)
{
    run_job("00 01", true, poll_beside_a_wildcard, NULL);
}

static void post_more_than_fit(struct rank *rank)
{
    int64_t numbers[40];
    colld_request *requests[LENGTH(numbers)];

    job_await(rank->job, rank->rank);
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        numbers[i] = rank->rank ? -1 : (int64_t)i;
        CHECK_OK(rank->rank ? colld_recv(rank->group, &numbers[i], 1, COLLD_INT64, 0, 0, &requests[i])
                            : colld_send(rank->group, &numbers[i], 1, COLLD_INT64, 1, 0, &requests[i]));
    }
    rank->job->count++;
    for (size_t i = LENGTH(numbers); i-- > 0;) {
        CHECK_OK(colld_wait(requests[i], -1));
        CHECK(numbers[i] == (int64_t)i);
    }
}

TEST(messages_are_not_limited_by_calls_in_flight)
{
    run_jobs_with("00 01", "[limits]\ncalls_in_flight = 4\n", post_more_than_fit, NULL);
}

struct talker {
    const struct rank *rank;
    int tag;
};

static void *talk(void *argument)
{
    const struct talker *talker = argument;
    for (int turn = 0; turn < 200; turn++) {
        const int peer = !talker->rank->rank, tag = talker->tag + turn % 30;
        if (turn % 2 == talker->rank->rank)
            send_number(talker->rank, turn, peer, tag);
        else
            CHECK(receive_number(talker->rank, turn % 3 ? peer : COLLD_ANY_RANK, tag) == turn);
    }
    return NULL;
}

static void talk_in_threads(struct rank *rank)
{
    pthread_t threads[3];
    struct talker talkers[LENGTH(threads)];

    for (size_t i = 0; i < LENGTH(threads); i++) {
        talkers[i] = (struct talker){rank, 100 * (int)i};
        CHECK(pthread_create(&threads[i], NULL, talk, &talkers[i]) == 0);
    }
    for (int i = 0; i < 50; i++)
        CHECK_OK(colld_barrier(rank->group, NULL));
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

TEST(threads_exchange_messages_beside_a_collective)
{
    run_job("00 01", true, talk_in_threads, NULL);
}

static void pass_until_told(struct rank *rank)
{
    for (unsigned turn = 0; !background_job_is_over(rank); turn++) {
        int64_t number = turn;
        colld_request *request;
        CHECK_OK(colld_send(rank->group, &number, 1, COLLD_INT64, next_rank(rank), 9 + (int)turn, &request));
        CHECK(receive_number(rank, previous_rank(rank), 9 + (int)turn) == turn);
        CHECK_OK(colld_wait(request, -1));
        pass_round_the_ring(rank, turn % 2 ? 1 : 100000, turn / 2 % 16);
    }
}

TEST(messages_outlive_restarts)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("001", pass_until_told, NULL);
    for (int i = 0; i < 6; i++) {
        background_job_await(job);
        node_restart(i % cluster.size, SIGTERM);
    }
    background_job_stop(job);
    cluster_stop();
}

static void wait_in_steps(struct rank *rank)
{
    const size_t count = 2 * MIB;
    uint32_t *data = buffer_new(4 * count, false), small = 1;
    colld_request *large, *behind;

    pattern_fill(data, count, rank->rank, 0);
    colld_promise_wait(true);
    CHECK_OK(colld_allreduce(rank->group, data, data, count, COLLD_UINT32, COLLD_SUM, &large));
    CHECK_OK(colld_allreduce(rank->group, &small, &small, 1, COLLD_UINT32, COLLD_SUM, &behind));
    colld_status status;
    while ((status = colld_wait(behind, rank->rank % 2)) == COLLD_PENDING)
        continue;
    CHECK_OK(status);
    CHECK_OK(colld_wait(large, 0));
    CHECK(pattern_is_summed(data, count, rank->size, 0) && small == (uint32_t)rank->size);
    buffer_free(data, false);
}

/* The limit leaves no room for a copy of the buffers. */
TEST(a_promised_wait_needs_no_copy)
{
    run_jobs_with("00 01", "[limits]\nmemory_per_user = 10M\n[rule small]\nsegment = 64K\n", wait_in_steps,
                  NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(every_size_memory_and_mode_arrives),
        CLUSTER_TEST(tags_match_in_any_order_and_each_keeps_its_own),
        CLUSTER_TEST(any_number_of_tags_needs_few_groups),
        CLUSTER_TEST(a_message_is_posted_without_its_peer_and_arrives_without_either),
        CLUSTER_TEST(a_receive_from_any_rank_takes_each_message_once_and_in_order),
        CLUSTER_TEST(a_receive_from_any_rank_is_not_overtaken_and_matches_during_a_collective),
        CLUSTER_TEST(polling_another_request_matches_a_receive_from_any_rank),
        CLUSTER_TEST(messages_are_not_limited_by_calls_in_flight),
        CLUSTER_TEST(threads_exchange_messages_beside_a_collective),
        CLUSTER_TEST(messages_outlive_restarts),
        CLUSTER_TEST(a_promised_wait_needs_no_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
