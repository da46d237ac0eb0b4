/* Calls keep their place in a CUDA stream, and the host does not wait for them. */
#include <pthread.h>

#include "tests/gpu/gpu_sample.h"

/* The stream itself uploads the input and reads the output, and is held until the call has been made. */
static void check_order(const struct rank *rank, void *stream, struct call_spec spec)
{
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
    const size_t input = gpu_sample_bytes(sample, SRC), output = gpu_sample_bytes(sample, DST);
    uint8_t *locked = gpu_alloc(PAGE_LOCKED, input + output);

    sample->host->spec.salt++;
    sample_reset(sample->host);
    memcpy(locked, sample->host->ends[SRC].data, input);

    _Atomic uint32_t *hold = gpu_hold(stream);
    gpu_enqueue_copy(sample->buffers[SRC], locked, input, stream);
    colld_request *request = gpu_sample_post(sample, rank->group);
    gpu_enqueue_copy(locked + input, sample->buffers[DST], output, stream);
    CHECK(colld_wait(request, 5) == COLLD_PENDING);

    *hold = 1;
    CU(cuStreamSynchronize(stream));
    memcpy(sample->host->ends[DST].data, locked + input, output);
    CHECK(sample_is_right(sample->host));
    CHECK_OK(colld_wait(request, -1));
    gpu_free(PAGE_LOCKED, locked);
}

/* A group's first call in a stream locks its pages, which may wait for the device. */
static void *start_warm(const struct rank *rank)
{
    void *stream = gpu_start_rank(rank, true);
    CHECK_OK(colld_barrier(rank->group, NULL));
    return stream;
}

static void keep_order(struct rank *rank)
{
    void *stream = start_warm(rank);

    for (uint32_t turn = 0; turn < 2 * FUNCTIONS; turn++)
        check_order(rank, stream,
                    (struct call_spec){turn % FUNCTIONS, turn < FUNCTIONS ? 10 : 100000, 1, turn, false});
    check_order(rank, stream, (struct call_spec){ALLREDUCE, WRAPPING_COUNT, 0, 0, false});
    CHECK_OK(colld_set_stream(rank->group, NULL));
    check_order(rank, NULL, (struct call_spec){ALLREDUCE, 100, 0, 0, false});
}

TEST(a_call_follows_earlier_work_and_later_work_sees_its_result)
{
    run_job("00 011", true, keep_order, NULL);
}

#define CHAIN_LENGTH 300

/* Each call sums the last one's result. They are more than the driver's queue and the group's slots hold. */
static void run_chain(struct rank *rank)
{
    static colld_request *requests[CHAIN_LENGTH];
    void *stream = gpu_start_rank(rank, true);
    uint32_t value = 1, *device = gpu_alloc(ON_DEVICE, sizeof(value)), expected = 1;

    gpu_copy(device, &value, sizeof(value));
    for (int i = 0; i < CHAIN_LENGTH; i++, expected *= (uint32_t)rank->size)
        CHECK_OK(
            colld_allreduce(rank->group, COLLD_IN_PLACE, device, 1, COLLD_UINT32, COLLD_SUM, &requests[i]));
    gpu_enqueue_copy(&value, device, sizeof(value), stream);
    CU(cuStreamSynchronize(stream));
    CHECK(value == expected);
    for (int i = CHAIN_LENGTH; i--;)
        CHECK_OK(colld_wait(requests[i], -1));
}

TEST(any_number_of_calls_may_be_in_a_stream)
{
    run_job_with("000", (struct cluster_options){.config = "[limits]\ncalls_in_flight = 4\n"}, run_chain,
                 NULL);
}

/* Rank 1 comes late, so rank 0 is in the driver all the while that its call runs. */
static void free_during_call(struct rank *rank)
{
    start_warm(rank);
    const struct call_spec spec = {ALLREDUCE, WRAPPING_COUNT, 0, 0, false};
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
    void *other = gpu_alloc(ON_DEVICE, 8);

    usleep((useconds_t)rank->rank * 100000);
    colld_request *request = gpu_sample_post(sample, rank->group);
    gpu_free(ON_DEVICE, other);
    CHECK_OK(colld_wait(request, -1));
    CHECK(gpu_sample_is_right(sample));

    other = gpu_alloc(ON_DEVICE, 8);
    usleep((useconds_t)rank->rank * 50000);
    if (rank->rank == 0)
        CHECK_OK(colld_send(rank->group, sample->buffers[SRC], MIB, COLLD_UINT32, 1, 0, &request));
    else
        CHECK_OK(colld_recv(rank->group, sample->buffers[DST], MIB, COLLD_UINT32, 0, 0, &request));
    gpu_free(ON_DEVICE, other);
    CHECK_OK(colld_wait(request, -1));
}

TEST(a_call_goes_on_while_the_program_holds_the_driver)
{
    run_job("00", true, free_during_call, NULL);
}

/* The second call is held, and later ones must not overtake it. The last holds the default stream while the
 * earlier ones run, and then the program holds the driver. */
static void change_streams(struct rank *rank)
{
    void *streams[] = {COLLD_NO_STREAM, start_warm(rank), gpu_new_stream(),
                       COLLD_NO_STREAM, COLLD_NO_STREAM,  NULL};
    void *other = gpu_alloc(ON_DEVICE, 8);
    struct gpu_sample *samples[LENGTH(streams)];
    colld_request *requests[LENGTH(streams)];

    for (uint32_t i = 0; i < LENGTH(streams); i++)
        samples[i] = gpu_sample_new(rank, (struct call_spec){ALLREDUCE, 90000 + i, 0, i, false},
                                    i == 3 ? PAGEABLE : ON_DEVICE, i == 3 ? PAGEABLE : ON_DEVICE);
    _Atomic uint32_t *hold = gpu_hold(streams[1]);
    for (size_t i = 0; i < LENGTH(streams); i++) {
        CHECK_OK(colld_set_stream(rank->group, streams[i]));
        requests[i] = gpu_sample_post(samples[i], rank->group);
    }
    usleep(20000);
    *hold = 1;
    gpu_free(ON_DEVICE, other);
    for (size_t i = 0; i < LENGTH(streams); i++) {
        CHECK_OK(colld_wait(requests[i], -1));
        CHECK(gpu_sample_is_right(samples[i]));
    }
    for (size_t i = 0; i < LENGTH(streams); i++)
        gpu_sample_free(samples[i]);
}

TEST(calls_keep_their_order_when_the_stream_changes)
{
    run_job("00", true, change_streams, NULL);
}

/* Each rank sends first, which would deadlock if the messages joined the queue. */
static void exchange_beside_stream(struct rank *rank)
{
    _Atomic uint32_t *hold = gpu_hold(start_warm(rank));
    CLEANUP(free) uint8_t *data = calloc(2, MIB);
    colld_request *barrier, *send;

    CHECK_OK(colld_barrier(rank->group, &barrier));
    CHECK_OK(colld_set_stream(rank->group, COLLD_NO_STREAM));
    CHECK_OK(colld_send(rank->group, data, MIB, COLLD_BYTE, !rank->rank, 0, &send));
    CHECK_OK(colld_recv(rank->group, data + MIB, MIB, COLLD_BYTE, !rank->rank, 0, NULL));
    CHECK_OK(colld_wait(send, -1));
    *hold = 1;
    CHECK_OK(colld_wait(barrier, -1));
}

TEST(a_message_without_a_stream_does_not_wait_for_collectives_in_one)
{
    run_job("00", true, exchange_beside_stream, NULL);
}

static void *sum_by_default_stream(void *arguments)
{
    const struct rank *rank = ((void **)arguments)[0];
    const struct gpu_sample *sample = ((void **)arguments)[1];
    CHECK_OK(call_and_wait(rank->group, &sample->arguments, true));
    return NULL;
}

static void call_from_new_thread(struct rank *rank)
{
    gpu_use(1);
    const struct call_spec spec = {ALLREDUCE, 100, 0, 0, false};
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
    pthread_t thread;

    CHECK_OK(colld_set_stream(rank->group, NULL));
    CHECK(pthread_create(&thread, NULL, sum_by_default_stream, (void *[]){rank, sample}) == 0);
    pthread_join(thread, NULL);
    CHECK(gpu_sample_is_right(sample));
}

TEST(a_thread_that_has_no_context_yet_can_use_the_default_stream)
{
    run_job("00", true, call_from_new_thread, NULL);
}

static void split_and_leave(struct rank *rank)
{
    gpu_start_rank(rank, true);
    for (uint32_t turn = 0; turn < 5; turn++) {
        struct rank copy = *rank;
        CHECK_OK(colld_split(rank->group, 0, rank->rank, &copy.group));
        CHECK_OK(colld_set_stream(copy.group, gpu_new_stream()));
        CHECK_OK(gpu_sample_run(&copy, (struct call_spec){BCAST, 100, 0, turn, false}, false));
        colld_leave(copy.group);
    }
}

TEST(a_group_that_is_left_gives_its_page_locked_memory_to_the_next)
{
    setenv("STAND_IN_PINNED_MIB", "128", 1);
    run_job("00", true, split_and_leave, NULL);
    unsetenv("STAND_IN_PINNED_MIB");
}

/* Rank 0 splits while its calls are still queued, and rank 1 after they have ended. */
static void split_behind_calls(struct rank *rank)
{
    void *stream = start_warm(rank);
    colld_request *requests[3];
    colld_group *copy;

    if (rank->rank == 1)
        usleep(50000);
    for (size_t i = 0; i < LENGTH(requests); i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));
    if (rank->rank == 1)
        CU(cuStreamSynchronize(stream));
    CHECK_OK(colld_split(rank->group, 0, 0, &copy));
    for (size_t i = 0; i < LENGTH(requests); i++)
        CHECK_OK(colld_wait(requests[i], -1));
    colld_leave(copy);
}

TEST(a_split_may_follow_calls_that_are_still_in_the_stream)
{
    run_job("00", true, split_behind_calls, NULL);
}

static void set_without_driver(struct rank *rank)
{
    CHECK_OK(colld_set_stream(rank->group, COLLD_NO_STREAM));
    CHECK_FAILS(colld_set_stream(rank->group, NULL), COLLD_ERR_ARGUMENT, "has not loaded the CUDA driver");
    CHECK_OK(colld_barrier(rank->group, NULL));
}

TEST(a_stream_needs_the_driver)
{
    run_job("0", true, set_without_driver, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_call_follows_earlier_work_and_later_work_sees_its_result),
        CLUSTER_TEST(any_number_of_calls_may_be_in_a_stream),
        CLUSTER_TEST(a_call_goes_on_while_the_program_holds_the_driver),
        CLUSTER_TEST(calls_keep_their_order_when_the_stream_changes),
        CLUSTER_TEST(a_message_without_a_stream_does_not_wait_for_collectives_in_one),
        CLUSTER_TEST(a_thread_that_has_no_context_yet_can_use_the_default_stream),
        CLUSTER_TEST(a_group_that_is_left_gives_its_page_locked_memory_to_the_next),
        CLUSTER_TEST(a_split_may_follow_calls_that_are_still_in_the_stream),
        CLUSTER_TEST(a_stream_needs_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
