/* colld_free of a block that calls are using. */
#include <pthread.h>

#include "tests/harness/job.h"

#define PROBES 8
#define SCRIBBLE 0x5a
#define SALT 7

/* In the slot, in a small block, in one cell, and in many fragments. */
static const size_t counts[] = {4, 1000, 16000, 300000};

/* New blocks of a freed block's size, which take its place if it has been released. */
struct probes {
    uint8_t *blocks[PROBES];
    size_t bytes;
};

static struct probes probes_new(size_t bytes)
{
    struct probes probes = {.bytes = bytes};
    for (size_t i = 0; i < PROBES; i++)
        probes.blocks[i] = memset(buffer_new(bytes, true), SCRIBBLE, bytes);
    return probes;
}

/* Checks that nothing has written to them, and says whether one lay over `block`. */
static bool probes_free(const struct probes *probes, const void *block)
{
    bool over = false;
    for (size_t i = 0; i < PROBES; i++) {
        const uint8_t *probe = probes->blocks[i];
        CHECK(probe[0] == SCRIBBLE && memcmp(probe, probe + 1, probes->bytes - 1) == 0);
        over |= (uintptr_t)probe < (uintptr_t)block + probes->bytes &&
                (uintptr_t)block < (uintptr_t)probe + probes->bytes;
        colld_free(probes->blocks[i]);
    }
    return over;
}

static bool is_released(const void *block, size_t bytes)
{
    const struct probes probes = probes_new(bytes);
    return probes_free(&probes, block);
}

static colld_status sum(colld_group *group, const void *src, void *dst, size_t count, colld_request **request)
{
    return colld_allreduce(group, src, dst, count, COLLD_UINT32, COLLD_SUM, request);
}

/* For rank 1: makes its call once the job's count has reached `turn`, and checks the sum. */
static void come_late(const struct rank *rank, colld_group *group, int turn, size_t count)
{
    CLEANUP(free) uint32_t *data = buffer_new(count * sizeof(*data), false);
    job_await(rank->job, turn);
    CHECK_OK(pattern_allreduce(group, data, count, SALT, true));
}

enum use {
    AS_INPUT,
    AS_OUTPUT,
    IN_PLACE,
    AS_BOTH, /* input and output are different parts of the block */
    USES
};

/* A call whose buffers lie inside a block, or else on the heap. */
struct buffers {
    uint32_t *block, *heap, *src, *dst;
    size_t bytes;
};

static struct buffers buffers_new(enum use use, size_t count)
{
    struct buffers buffers = {.bytes = (2 * count + 1) * sizeof(uint32_t)};
    buffers.block = buffer_new(buffers.bytes, true);
    buffers.heap = buffer_new(buffers.bytes, false);
    buffers.src = use == AS_OUTPUT ? buffers.heap : buffers.block + 1;
    buffers.dst = use == AS_INPUT ? buffers.heap : buffers.block + 1 + (use == AS_BOTH ? count : 0);
    pattern_fill(buffers.src, count, 0, SALT);
    return buffers;
}

static void buffers_finish(const struct buffers *buffers, const struct probes *probes, size_t count)
{
    CHECK(buffers->dst != buffers->heap || pattern_is_summed(buffers->dst, count, 2, SALT));
    const bool released = is_released(buffers->block, buffers->bytes);
    CHECK(!probes_free(probes, buffers->block));
    CHECK(released);
    free(buffers->heap);
}

static void free_after_the_post(struct rank *rank)
{
    for (int turn = 0; turn < 2 * USES * (int)LENGTH(counts); turn++) {
        const size_t count = counts[turn / (2 * USES)];
        if (rank->rank == 1) {
            come_late(rank, rank->group, turn + 1, count);
            continue;
        }

        const struct buffers buffers = buffers_new(turn / 2 % USES, count);
        colld_request *request;
        colld_plan *plan = NULL;
        if (turn % 2)
            CHECK_OK(colld_prepare_allreduce(rank->group, buffers.src, buffers.dst, count, COLLD_UINT32,
                                             COLLD_SUM, &plan));
        CHECK_OK(plan ? colld_start(plan, &request)
                      : sum(rank->group, buffers.src, buffers.dst, count, &request));
        colld_plan_free(plan);
        colld_free(buffers.block);
        const struct probes probes = probes_new(buffers.bytes);
        rank->job->count++;
        CHECK_OK(colld_wait(request, -1));
        buffers_finish(&buffers, &probes, count);
    }
}

TEST(a_block_that_is_freed_in_flight_is_released_when_its_call_ends)
{
    run_jobs("00 01", free_after_the_post, NULL);
}

/* The second call finds its buffers as the first left them. */
static void free_in_a_repeated_call(struct rank *rank)
{
    const size_t count = 1000;
    if (rank->rank == 1) {
        come_late(rank, rank->group, 0, count);
        return come_late(rank, rank->group, 1, count);
    }

    const struct buffers buffers = buffers_new(AS_BOTH, count);
    colld_request *request;
    CHECK_OK(sum(rank->group, buffers.src, buffers.dst, count, NULL));
    CHECK_OK(sum(rank->group, buffers.src, buffers.dst, count, &request));
    colld_free(buffers.block);
    const struct probes probes = probes_new(buffers.bytes);
    rank->job->count++;
    CHECK_OK(colld_wait(request, -1));
    buffers_finish(&buffers, &probes, count);
}

TEST(a_repeated_call_keeps_its_block_too)
{
    run_jobs("00", free_in_a_repeated_call, NULL);
}

static void free_under_three_calls(struct rank *rank)
{
    const size_t count = 1000;
    colld_group *groups[] = {rank->group, rank->group, NULL};
    CHECK_OK(colld_split(rank->group, 0, rank->rank, &groups[2]));
    if (rank->rank == 1) {
        for (int i = 0; i < 3; i++)
            come_late(rank, groups[i], i + 1, count);
        return colld_leave(groups[2]);
    }

    static uint32_t sums[3][1000];
    const struct buffers buffers = buffers_new(AS_INPUT, count);
    colld_request *requests[3];
    for (int i = 0; i < 3; i++)
        CHECK_OK(sum(groups[i], buffers.src, sums[i], count, &requests[i]));
    colld_free(buffers.block);
    for (int i = 0; i < 3; i++) {
        CHECK(!is_released(buffers.block, buffers.bytes));
        rank->job->count++;
        CHECK_OK(colld_wait(requests[i], -1));
        CHECK(pattern_is_summed(sums[i], count, 2, SALT));
    }
    CHECK(is_released(buffers.block, buffers.bytes));
    free(buffers.heap);
    colld_leave(groups[2]);
}

TEST(a_block_lasts_until_its_last_call_in_any_group_ends)
{
    run_jobs("00 01", free_under_three_calls, NULL);
}

struct blocked_call {
    colld_group *group;
    struct buffers buffers;
    size_t count;
    _Atomic bool waits;
};

static void note_waiting(void *blocked_call)
{
    ((struct blocked_call *)blocked_call)->waits = true;
}

static void *block(void *context)
{
    const struct blocked_call *blocked_call = context;
    CHECK_OK(sum(blocked_call->group, blocked_call->buffers.src, blocked_call->buffers.dst,
                 blocked_call->count, NULL));
    return NULL;
}

/* In odd turns the blocking call has not been posted yet, since it waits behind a barrier. */
static void free_from_another_thread(struct rank *rank)
{
    for (int turn = 0; turn < 2 * USES * (int)LENGTH(counts); turn++) {
        const size_t count = counts[turn / (2 * USES)];
        colld_request *barrier = NULL;
        if (rank->rank == 1)
            job_await(rank->job, turn + 1);
        if (turn % 2)
            CHECK_OK(colld_barrier(rank->group, rank->rank ? NULL : &barrier));
        if (rank->rank == 1) {
            come_late(rank, rank->group, 0, count);
            continue;
        }

        struct blocked_call blocked_call = {rank->group, buffers_new(turn / 2 % USES, count), count, false};
        pthread_t thread;
        colld_set_idle(note_waiting, &blocked_call);
        CHECK(pthread_create(&thread, NULL, block, &blocked_call) == 0);
        EVENTUALLY(blocked_call.waits);
        colld_free(blocked_call.buffers.block);
        const struct probes probes = probes_new(blocked_call.buffers.bytes);
        rank->job->count++;
        pthread_join(thread, NULL);
        colld_set_idle(NULL, NULL);
        CHECK(!barrier || colld_wait(barrier, -1) == COLLD_OK);
        buffers_finish(&blocked_call.buffers, &probes, count);
    }
}

TEST(another_thread_may_free_the_block_of_a_blocking_call)
{
    run_jobs("00 01", free_from_another_thread, NULL);
}

static colld_status mismatch(struct rank *rank, colld_request *request)
{
    rank->job->count++;
    return colld_wait(request, -1);
}

static colld_status abort_group(struct rank *rank, colld_request *request)
{
    CHECK_OK(colld_abort(rank->group, NULL));
    return colld_wait(request, -1);
}

static colld_status time_out(struct rank *rank, colld_request *request)
{
    CHECK_OK(colld_set_timeout(rank->group, 1));
    return colld_wait(request, -1);
}

/* Leaving releases the block, though the request has yet to be waited for. */
static colld_status leave(struct rank *rank, UNUSED colld_request *request)
{
    colld_leave(TAKE(rank->group));
    return COLLD_ERR_ABORTED;
}

static const struct ending {
    colld_status (*end)(struct rank *rank, colld_request *request);
    colld_status status;
} endings[] = {
    {mismatch, COLLD_ERR_MISMATCH},
    {abort_group, COLLD_ERR_ABORTED},
    {time_out, COLLD_ERR_TIMEOUT},
    {leave, COLLD_ERR_ABORTED},
};

static void free_and_fail(struct rank *rank)
{
    const struct ending *ending = rank->argument;
    if (rank->rank == 1) {
        job_await(rank->job, 1);
        CHECK(colld_barrier(rank->group, NULL) != COLLD_OK);
        return;
    }

    const struct buffers buffers = buffers_new(AS_BOTH, 1000);
    colld_request *request;
    CHECK_OK(sum(rank->group, buffers.src, buffers.dst, 1000, &request));
    colld_free(buffers.block);
    CHECK(!is_released(buffers.block, buffers.bytes));
    CHECK(ending->end(rank, request) == ending->status);
    CHECK(is_released(buffers.block, buffers.bytes));
    CHECK(rank->group || colld_wait(request, -1) == ending->status);
    rank->job->count++;
    free(buffers.heap);
}

TEST(a_call_that_fails_or_is_abandoned_releases_its_block)
{
    for (size_t i = 0; i < LENGTH(endings); i++)
        run_job("00", true, free_and_fail, &endings[i]);
}

static void use_after_the_free(struct rank *rank)
{
    const size_t count = 1000;
    if (rank->rank == 1) {
        come_late(rank, rank->group, 1, count);
        CHECK(colld_barrier(rank->group, NULL) == COLLD_ERR_MISMATCH);
        return;
    }

    const struct buffers buffers = buffers_new(IN_PLACE, count);
    colld_request *request, *refused;
    CHECK_OK(sum(rank->group, buffers.src, buffers.dst, count, &request));
    colld_free(buffers.block);
    CHECK(!*colld_last_error());
    colld_free(buffers.block);
    CHECK(last_error_has("%p is not a live allocation", (void *)buffers.block));
    CHECK_FAILS(sum(rank->group, buffers.src, buffers.dst, count, &refused), COLLD_ERR_ARGUMENT,
                "colld_alloc");
    rank->job->count++;
    CHECK_OK(colld_wait(request, -1));
    CHECK(is_released(buffers.block, buffers.bytes));
    free(buffers.heap);
}

TEST(a_freed_block_is_refused_to_a_second_free_and_a_new_call)
{
    run_job("00", true, use_after_the_free, NULL);
}

/* A block this large has its own region, which is not cached when it is freed. */
static void free_a_whole_region(struct rank *rank)
{
    const size_t count = 1000;
    if (rank->rank == 1)
        return come_late(rank, rank->group, 1, count);

    uint32_t *block = buffer_new(600 * MIB, true);
    const size_t descriptors = count_descriptors(getpid());
    colld_request *request;
    pattern_fill(block, count, 0, SALT);
    CHECK_OK(sum(rank->group, block, block, count, &request));
    colld_free(block);
    CHECK(count_descriptors(getpid()) == descriptors);
    rank->job->count++;
    CHECK_OK(colld_wait(request, -1));
    CHECK(count_descriptors(getpid()) == descriptors - 1);
}

TEST(a_region_goes_back_to_the_system_when_its_last_call_ends)
{
    run_job("00", true, free_a_whole_region, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_block_that_is_freed_in_flight_is_released_when_its_call_ends),
        CLUSTER_TEST(a_repeated_call_keeps_its_block_too),
        CLUSTER_TEST(a_block_lasts_until_its_last_call_in_any_group_ends),
        CLUSTER_TEST(another_thread_may_free_the_block_of_a_blocking_call),
        CLUSTER_TEST(a_call_that_fails_or_is_abandoned_releases_its_block),
        CLUSTER_TEST(a_freed_block_is_refused_to_a_second_free_and_a_new_call),
        CLUSTER_TEST(a_region_goes_back_to_the_system_when_its_last_call_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
