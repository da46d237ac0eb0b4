/* Errors and faults under calls on GPU memory: every rank is told, and no stream stays blocked. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/gpu/gpu_sample.h"
#include "tests/harness/background_job.h"

static const struct call_spec small_sum = {ALLREDUCE, 1000, 0, 1, false};

static void *start(const struct rank *rank)
{
    return gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
}

/* The stream must get past the call by itself, before anybody waits for the request. */
static colld_status make_call(const struct rank *rank, const struct gpu_sample *sample, void *stream)
{
    if (manner_of(rank) != IN_STREAM)
        return call_and_wait(rank->group, &sample->arguments, manner_of(rank) == BLOCKING);
    colld_request *request = gpu_sample_post(sample, rank->group);
    CU(cuStreamSynchronize(stream));
    return colld_wait(request, -1);
}

static void disagree(struct rank *rank)
{
    const struct call_spec specs[] = {
        {.function = ALLREDUCE, .count = 5},
        {.function = ALLGATHERV, .count = 200000},
        {.function = ALLREDUCE, .count = WRAPPING_COUNT},
    };
    void *stream = start(rank);

    for (size_t i = 0; i < LENGTH(specs); i++) {
        CLEANUP(gpu_sample_free)
        struct gpu_sample *sample = gpu_sample_new(rank, specs[i], ON_DEVICE, ON_DEVICE);
        sample->arguments.type = rank->rank == 1 ? COLLD_FLOAT32 : COLLD_UINT32;
        CHECK_FAILS(make_call(rank, sample, stream), COLLD_ERR_MISMATCH, "float32");
        CHECK(last_error_names(rank->job, 1) && gpu_sample_is_untouched(sample));
    }

    CLEANUP(gpu_sample_free)
    struct gpu_sample *sample = gpu_sample_new(rank, small_sum, ON_DEVICE, ON_DEVICE);
    sample->arguments.buffers[SRC] = rank->rank == 1 ? NULL : sample->buffers[SRC];
    CHECK(make_call(rank, sample, stream) == (rank->rank == 1 ? COLLD_ERR_ARGUMENT : COLLD_ERR_MISMATCH));
    CHECK(last_error_names(rank->job, 1) && gpu_sample_is_untouched(sample));
    CHECK_OK(gpu_sample_run(rank, small_sum, true));
}

TEST(a_mismatch_is_named_and_changes_no_output)
{
    run_in_manners("000 011", (struct cluster_options){0}, disagree);
}

static void sum_until_loss(struct rank *rank)
{
    void *stream = start(rank);
    const struct call_spec spec = {ALLREDUCE, rank->job->number % 2 ? WRAPPING_COUNT : 10, 0, 1, false};
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
    colld_status status = make_call(rank, sample, stream);

    for (rank->job->count++; status == COLLD_OK;)
        status = make_call(rank, sample, stream);
    CHECK(status == COLLD_ERR_RANK_LOST && last_error_names(rank->job, 3));
    CHECK(make_call(rank, sample, stream) == COLLD_ERR_RANK_LOST);

    struct rank survivor = *rank;
    CHECK_OK(colld_shrink(rank->group, &survivor.group));
    survivor.size--;
    CHECK_OK(gpu_sample_run(&survivor, small_sum, true));
    colld_leave(survivor.group);
}

TEST(a_dead_rank_is_named_and_the_others_can_shrink)
{
    const char *layouts[] = {"0000", "0000", "0101", "0101"};

    cluster_start((struct cluster_options){.nodes = 2});
    for (size_t i = 0; i < LENGTH(layouts); i++) {
        struct job *job = job_start(layouts[i], sum_until_loss, &(enum manner){MANNERS});
        job_await(job, job->size);
        usleep(30000);
        job_kill_rank(job, 3);
        job_finish(job);
    }
    cluster_stop();
}

static void call_until_over(struct rank *rank)
{
    const enum function turns[] = {ALLREDUCE, ALLTOALL, BCAST, REDUCE_SCATTER};

    start(rank);
    for (uint32_t turn = 0; !background_job_is_over(rank); turn++) {
        const enum function function = turns[turn % LENGTH(turns)];
        const size_t blocks = functions[function].at_root[SRC] == ALL_BLOCKS ? (size_t)rank->size : 1;
        const struct call_spec spec = {function, WRAPPING_COUNT / blocks, 0, turn, false};
        CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);

        CHECK_OK(colld_barrier(rank->group, NULL));
        rank->job->notes[1] += rank->rank == 0;
        CHECK_OK(call_and_wait(rank->group, &sample->arguments, manner_of(rank) == BLOCKING));
        CHECK(gpu_sample_is_right(sample));
    }
}

/* By then the start of each input has left the page-locked memory. */
TEST(a_large_call_goes_on_after_a_daemon_has_crashed)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    for (enum manner manner = BLOCKING; manner < MANNERS; manner += IN_STREAM) {
        struct job *job = job_start(manner == BLOCKING ? "01" : "010", call_until_over, &manner);
        for (uint64_t i = 0; i < number_from_environment("RESTARTS", 8); i++) {
            const uint64_t calls = ((volatile uint64_t *)job->notes)[1];
            EVENTUALLY(((volatile uint64_t *)job->notes)[1] > calls);
            usleep((useconds_t)(5000 + i * 17333 % 50000));
            node_restart((int)(i % 2), SIGKILL);
        }
        background_job_stop(job);
    }
    cluster_stop();
}

static void time_out(struct rank *rank)
{
    void *stream = gpu_start_rank(rank, true);
    CLEANUP(gpu_sample_free)
    struct gpu_sample *sample = gpu_sample_new(rank, small_sum, ON_DEVICE, ON_DEVICE);

    if (rank->rank == 1) {
        job_await(rank->job, 1);
        return;
    }
    CHECK_OK(colld_set_timeout(rank->group, 100));
    CHECK(make_call(rank, sample, stream) == COLLD_ERR_TIMEOUT && last_error_names(rank->job, 1));
    rank->job->count++;
}

TEST(a_timeout_lets_the_stream_go_on)
{
    run_job("00", true, time_out, &(enum manner){IN_STREAM});
}

/* In every other job, rank 1 dies instead of timing out. */
static void wait_behind_stuck_work(struct rank *rank)
{
    void *stream = gpu_start_rank(rank, true);
    CLEANUP(gpu_sample_free)
    struct gpu_sample *sample = gpu_sample_new(rank, small_sum, ON_DEVICE, ON_DEVICE);
    const bool dies = rank->job->number % 2;

    CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 1) {
        job_await(rank->job, dies ? 1 : 2);
        _exit(0);
    }
    _Atomic uint32_t *hold = gpu_hold(stream);
    CHECK_OK(colld_set_timeout(rank->group, dies ? -1 : 100));
    colld_request *request = gpu_sample_post(sample, rank->group);
    rank->job->count++;
    CHECK_FAILS(colld_wait(request, -1), dies ? COLLD_ERR_RANK_LOST : COLLD_ERR_TIMEOUT, "%s",
                dies ? "rank 1" : "behind earlier work on its CUDA stream");
    rank->job->count++;
    *hold = 1;
    CU(cuStreamSynchronize(stream));
    CHECK(gpu_sample_is_untouched(sample));
}

TEST(a_rank_whose_stream_is_stuck_still_hears_of_a_timeout_or_a_death)
{
    run_job("00 00", true, wait_behind_stuck_work, NULL);
}

/* The stream has not even reached the calls. */
static void leave_with_calls_queued(struct rank *rank)
{
    void *stream = gpu_start_rank(rank, true);
    const struct call_spec spec = {ALLREDUCE, WRAPPING_COUNT, 0, 1, false};
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);

    CHECK_OK(colld_barrier(rank->group, NULL));
    rank->job->count++;
    job_await(rank->job, rank->size);
    if (rank->rank == 1) {
        CHECK_FAILS(make_call(rank, sample, stream), COLLD_ERR_ABORTED, "left before its calls had finished");
        return;
    }
    _Atomic uint32_t *hold = gpu_hold(stream);
    colld_request *first = gpu_sample_post(sample, rank->group), *second;
    CHECK_OK(colld_barrier(rank->group, &second));
    colld_leave(TAKE(rank->group));
    CHECK(colld_wait(first, -1) == COLLD_ERR_ABORTED && colld_wait(second, -1) == COLLD_ERR_ABORTED);
    *hold = 1;
    CU(cuStreamSynchronize(stream));
    CHECK(gpu_sample_is_untouched(sample));
}

TEST(leaving_lets_the_stream_go_on)
{
    run_job("00", true, leave_with_calls_queued, &(enum manner){IN_STREAM});
}

/* Rank 1 must have failed for `cause`, and the others must say that it did. */
static void check_gpu_failure(const struct rank *rank, colld_status status, const char *cause)
{
    CHECK(status != COLLD_OK && last_error_names(rank->job, 1) && last_error_has("could not use its GPU"));
    CHECK(rank->rank != 1 || last_error_has("%s", cause));
}

/* With a stream, the error comes only after the call has been enqueued. */
static void meet_sticky_error(struct rank *rank)
{
    void *stream = start(rank), *trap = gpu_load_trap();
    const struct gpu_sample *sample = gpu_sample_new(rank, small_sum, ON_DEVICE, ON_DEVICE);
    colld_request *request = NULL;

    CHECK_OK(make_call(rank, sample, stream));
    _Atomic uint32_t *hold = rank->rank == 1 && stream ? gpu_hold(stream) : NULL;
    if (rank->rank == 1)
        gpu_launch(trap, stream);
    colld_status status =
        call_function(rank->group, &sample->arguments, manner_of(rank) == BLOCKING ? NULL : &request, NULL);
    if (hold)
        *hold = 1;
    check_gpu_failure(rank, status ?: request ? colld_wait(request, -1) : status, "CUDA_ERROR_");
    check_gpu_failure(rank, call_and_wait(rank->group, &sample->arguments, true), "CUDA_ERROR_");

    CHECK_OK(colld_set_stream(rank->group, COLLD_NO_STREAM));
    CHECK_OK(sample_run(rank, small_sum, (struct call_mode){.blocking = true}));
    sample_free(sample->host);
    free((void *)sample);
}

TEST(a_sticky_error_fails_the_call_on_every_rank_and_spares_the_group)
{
    run_in_manners("000 01", (struct cluster_options){0}, meet_sticky_error);
}

static void lack_locked_memory(struct rank *rank)
{
    start(rank);
    if (rank->rank == 1)
        setenv("STAND_IN_PINNED_MIB", "10", 1);
    check_gpu_failure(rank, gpu_sample_run(rank, small_sum, manner_of(rank) == BLOCKING),
                      "cannot page-lock 64 MiB of memory: CUDA_ERROR_OUT_OF_MEMORY");
    unsetenv("STAND_IN_PINNED_MIB");
    CHECK_OK(gpu_sample_run(rank, small_sum, true));
}

TEST(a_lack_of_page_locked_memory_fails_the_call_on_every_rank)
{
    if (gpu_is_real())
        skip();
    run_in_manners("00", (struct cluster_options){0}, lack_locked_memory);
}

static void exceed_limit(struct rank *rank)
{
    start(rank);
    check_gpu_failure(rank, gpu_sample_run(rank, small_sum, manner_of(rank) == BLOCKING), "memory_per_user");
}

TEST(page_locked_memory_counts_against_the_users_limit)
{
    run_in_manners("01", (struct cluster_options){.node_configs = {"", "[limits]\nmemory_per_user = 48M\n"}},
                   exceed_limit);
}

static void capture(struct rank *rank)
{
    void *stream = gpu_start_rank(rank, true), *graph;
    CLEANUP(gpu_sample_free)
    struct gpu_sample *sample = gpu_sample_new(rank, small_sum, ON_DEVICE, ON_DEVICE);

    CHECK_OK(colld_barrier(rank->group, NULL));
    if (rank->rank == 1)
        CU(cuStreamBeginCapture_v2(stream, 0));
    check_gpu_failure(rank, call_and_wait(rank->group, &sample->arguments, false),
                      "captured in a CUDA graph");
    if (rank->rank == 1)
        CU(cuStreamEndCapture(stream, &graph));
    CHECK_OK(gpu_sample_run(rank, small_sum, true));
}

TEST(a_call_refuses_to_be_captured_in_a_graph)
{
    run_job("00", true, capture, NULL);
}

/* Each rank's child joins a group of its own. Only rank 1's passes its parent's device memory. */
static void call_after_fork(struct rank *rank)
{
    gpu_use(0);
    void *device = gpu_alloc(ON_DEVICE, sizeof(uint32_t));
    uint32_t host = 1;
    int status;

    CHECK_OK(gpu_sample_run(rank, small_sum, true));
    if (fork() == 0) {
        colld_group *group;
        CHECK_OK(colld_join("children", rank->rank, rank->size, &group));
        CHECK(colld_allreduce(group, COLLD_IN_PLACE, rank->rank ? device : &host, 1, COLLD_UINT32, COLLD_SUM,
                              NULL));
        CHECK(last_error_has(rank->rank ? "GPU memory does not survive a fork" : "could not use its GPU"));
        CHECK_OK(colld_allreduce(group, COLLD_IN_PLACE, &host, 1, COLLD_UINT32, COLLD_SUM, NULL));
        _exit(host != 2);
    }
    CHECK(wait(&status) > 0 && status == 0);
    CHECK_OK(gpu_sample_run(rank, small_sum, true));
}

TEST(a_forked_child_is_told_that_it_has_no_gpu_and_can_use_the_host)
{
    run_job("00", true, call_after_fork, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_mismatch_is_named_and_changes_no_output),
        CLUSTER_TEST(a_dead_rank_is_named_and_the_others_can_shrink),
        CLUSTER_TEST(a_large_call_goes_on_after_a_daemon_has_crashed),
        CLUSTER_TEST(a_timeout_lets_the_stream_go_on),
        CLUSTER_TEST(a_rank_whose_stream_is_stuck_still_hears_of_a_timeout_or_a_death),
        CLUSTER_TEST(leaving_lets_the_stream_go_on),
        CLUSTER_TEST(a_sticky_error_fails_the_call_on_every_rank_and_spares_the_group),
        CLUSTER_TEST(a_lack_of_page_locked_memory_fails_the_call_on_every_rank),
        CLUSTER_TEST(page_locked_memory_counts_against_the_users_limit),
        CLUSTER_TEST(a_call_refuses_to_be_captured_in_a_graph),
        CLUSTER_TEST(a_forked_child_is_told_that_it_has_no_gpu_and_can_use_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
