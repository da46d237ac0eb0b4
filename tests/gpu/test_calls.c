/* Calls on GPU memory give the results that they give on the host's. */
#include "tests/gpu/gpu_sample.h"
#include "tests/harness/reference.h"

static void check_call(const struct rank *rank, struct call_spec spec, enum memory_kind input,
                       enum memory_kind output)
{
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, input, output);
    const colld_status status = call_and_wait(rank->group, &sample->arguments, manner_of(rank) == BLOCKING);

    if (status != COLLD_OK || !gpu_sample_is_right(sample)) {
        fprintf(stderr, "%s of %zu, root %d, from kind %d to %d\n", functions[spec.function].name, spec.count,
                spec.root, input, output);
        CHECK(!"the result is right");
    }
}

/* The sizes are: in the slot, one fragment, several fragments, and several batches. */
static void make_every_call(struct rank *rank)
{
    const size_t counts[] = {3, 1000, 20001, 300007};

    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    for (uint32_t turn = 0; turn < FUNCTIONS * LENGTH(counts); turn++) {
        const struct call_spec spec = {turn % FUNCTIONS, counts[turn / FUNCTIONS], (int)turn % rank->size,
                                       turn, turn % 5 == 0};
        check_call(rank, spec, ON_DEVICE, ON_DEVICE);
    }
}

TEST(every_collective_takes_device_memory)
{
    run_in_manners("0 000 010", (struct cluster_options){0}, make_every_call);
}

static void make_random_calls(struct rank *rank)
{
    uint64_t common = number_from_environment("SEED", rank->job->number),
             own = common + 1000 * (uint64_t)(rank->rank + 1);

    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    for (uint32_t turn = 0; turn < number_from_environment("ROUNDS", 40); turn++) {
        struct call_spec spec = {.function = random_below(&common, FUNCTIONS), .salt = turn};
        spec.count = random_below(&common, (size_t)2 << random_below(&common, 19));
        spec.root = (int)random_below(&common, (size_t)rank->size);
        const enum memory_kind input = random_below(&own, MEMORY_KINDS);
        check_call(rank, spec, input, random_below(&own, MEMORY_KINDS));
    }
}

TEST(ranks_and_buffers_may_differ_in_their_kind_of_memory)
{
    run_in_manners("000", (struct cluster_options){0}, make_random_calls);
    run_in_manners("00 0101", (struct cluster_options){.no_lending = true}, make_random_calls);
}

/* Sums `count` elements in place. */
static void check_sum(const struct rank *rank, size_t count)
{
    const size_t bytes = count * sizeof(uint32_t);
    CLEANUP(free) uint32_t *host = buffer_new(bytes, false);
    void *device = gpu_alloc(ON_DEVICE, bytes);
    const struct call_arguments arguments = {
        ALLREDUCE, {COLLD_IN_PLACE, device}, .count = count, .type = COLLD_UINT32};

    pattern_fill(host, count, rank->rank, 7);
    gpu_copy(device, host, bytes);
    CHECK_OK(call_and_wait(rank->group, &arguments, manner_of(rank) == BLOCKING));
    gpu_copy(host, device, bytes);
    CHECK(pattern_is_summed(host, count, rank->size, 7));
    gpu_free(ON_DEVICE, device);
}

/* Each job takes a share of the collectives, which differs between manners and layouts. */
static void make_large_calls(struct rank *rank)
{
    const uint32_t stride = (uint32_t)number_from_environment("STRIDE", 3);

    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    check_sum(rank, WRAPPING_COUNT);
    for (enum function function = BCAST + (uint32_t)rank->job->number % stride; function < FUNCTIONS;
         function += stride) {
        const struct function_info *info = &functions[function];
        const bool has_blocks = info->at_root[SRC] == ALL_BLOCKS || info->at_root[DST] == ALL_BLOCKS;
        const struct call_spec spec = {function, WRAPPING_COUNT / (has_blocks ? (size_t)rank->size : 1),
                                       (int)function % rank->size, function, false};
        check_call(rank, spec, rank->rank == 2 ? PAGEABLE : ON_DEVICE, ON_DEVICE);
    }
}

TEST(a_call_may_be_larger_than_the_page_locked_memory)
{
    setenv("STAND_IN_PINNED_MIB", "64", 1);
    run_in_manners("0 000 01 010", (struct cluster_options){0}, make_large_calls);
    unsetenv("STAND_IN_PINNED_MIB");
}

static void sum_a_lot(struct rank *rank)
{
    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    check_sum(rank, 128 * MIB / sizeof(uint32_t));
}

/* The limit has room for each rank's page-locked buffer, but for no whole copy of its data. */
TEST(a_large_call_streams_through_memory_that_does_not_grow_with_it)
{
    const struct cluster_options options = {.config = "[limits]\nmemory_per_user = 150M\n"};
    run_job_with("00", options, sum_a_lot, &(enum manner){BLOCKING});
    run_job_with("00", options, sum_a_lot, &(enum manner){IN_STREAM});
}

/* These sums depend on their order. */
static void compare_bits(struct rank *rank)
{
    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    for (size_t count = 9; count < WRAPPING_COUNT; count *= 1001) {
        const size_t bytes = count * sizeof(float);
        float *host = buffer_new(2 * bytes, false), *device = gpu_alloc(ON_DEVICE, bytes);
        uint64_t state = (uint64_t)rank->rank;
        struct call_arguments arguments = {
            ALLREDUCE, {COLLD_IN_PLACE, device}, .count = count, .type = COLLD_FLOAT32};

        for (size_t i = 0; i < count; i++)
            host[i] = (float)random_below(&state, 1000000) / 7;
        gpu_copy(device, host, bytes);
        CHECK_OK(call_and_wait(rank->group, &arguments, manner_of(rank) == BLOCKING));
        gpu_copy(host + count, device, bytes);
        arguments.buffers[DST] = host;
        CHECK_OK(call_and_wait(rank->group, &arguments, true));
        CHECK(memcmp((void *)host, (void *)(host + count), bytes) == 0);
        gpu_free(ON_DEVICE, device);
        free(host);
    }
}

TEST(results_have_the_same_bits_as_on_the_host)
{
    run_job_with("000 0121", (struct cluster_options){0}, compare_bits, &(enum manner){MANNERS});
}

/* Rank 0 sends each size to rank 1, and gets it back. */
static void echo_messages(struct rank *rank)
{
    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    for (size_t count = 1; count < WRAPPING_COUNT; count *= 211) {
        const size_t bytes = count * sizeof(uint32_t);
        CLEANUP(free) uint32_t *host = buffer_new(bytes, false);
        uint8_t *device = gpu_alloc(ON_DEVICE, 2 * bytes);
        colld_request *request = NULL, **wanted = manner_of(rank) == BLOCKING ? NULL : &request;

        pattern_fill(host, count, rank->rank, 3);
        gpu_copy(device, host, bytes);
        for (int sender = 0; sender < 2; sender++) {
            if (rank->rank == sender)
                CHECK_OK(colld_send(rank->group, device + (size_t)sender * bytes, count, COLLD_UINT32,
                                    !sender, 5, wanted));
            else
                CHECK_OK(colld_recv(rank->group, device + bytes, count, COLLD_UINT32,
                                    sender ? 1 : COLLD_ANY_RANK, 5, wanted));
            CHECK(!wanted || colld_wait(request, -1) == COLLD_OK);
        }
        gpu_copy(host, device + bytes, bytes);
        CHECK(pattern_is_of(host, count, 0, 3) && colld_last_source() == !rank->rank);
        gpu_free(ON_DEVICE, device);
    }
}

TEST(messages_take_device_memory)
{
    run_in_manners("00 01", (struct cluster_options){0}, echo_messages);
}

static void use_two_gpus(struct rank *rank)
{
    for (uint32_t turn = 0; turn < 4; turn++) {
        const struct call_spec spec = {ALLTOALL, 70000, 0, turn, false};
        gpu_use(0);
        CLEANUP(gpu_sample_free) struct gpu_sample *first = gpu_sample_new(rank, spec, ON_DEVICE, IN_POOL);
        gpu_use(1);
        CLEANUP(gpu_sample_free) struct gpu_sample *second = gpu_sample_new(rank, spec, IN_POOL, ON_DEVICE);
        const struct gpu_sample *target = turn % 2 ? first : second;
        struct call_arguments arguments = (turn < 2 ? first : second)->arguments;
        void *context, *after;

        arguments.buffers[DST] = target->buffers[DST];
        CU(cuCtxGetCurrent(&context));
        if (manner_of(rank) == IN_STREAM)
            CHECK_OK(colld_set_stream(rank->group, gpu_new_stream()));
        CU(cuCtxSetCurrent(NULL));
        CHECK_OK(call_and_wait(rank->group, &arguments, manner_of(rank) == BLOCKING));
        CU(cuCtxGetCurrent(&after));
        CHECK(!after);
        CU(cuCtxSetCurrent(context));
        CHECK(gpu_sample_is_right(target));
    }
}

TEST(a_process_may_use_several_gpus_and_needs_no_current_context)
{
    run_in_manners("00", (struct cluster_options){0}, use_two_gpus);
}

static void repeat_a_plan(struct rank *rank)
{
    gpu_start_rank(rank, manner_of(rank) == IN_STREAM);
    for (enum function function = ALLGATHER; function <= ALLGATHERV; function++) {
        const struct call_spec spec = {function, 5000, 0, 1, false};
        CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
        colld_plan *plan;

        CHECK_OK(call_function(rank->group, &sample->arguments, NULL, &plan));
        for (int turn = 0; turn < 3; turn++) {
            colld_request *request = NULL;
            sample->host->spec.salt++;
            sample_reset(sample->host);
            gpu_copy(sample->buffers[SRC], sample->host->ends[SRC].data, gpu_sample_bytes(sample, SRC));
            CHECK_OK(colld_start(plan, manner_of(rank) == BLOCKING ? NULL : &request));
            CHECK(!request || colld_wait(request, -1) == COLLD_OK);
            CHECK(gpu_sample_is_right(sample));
        }
        colld_plan_free(plan);
    }
}

TEST(a_plan_takes_device_memory)
{
    run_in_manners("000", (struct cluster_options){0}, repeat_a_plan);
}

static void load_late_and_reset(struct rank *rank)
{
    const struct call_spec spec = {ALLREDUCE, 100, 0, 1, false};

    CHECK_OK(sample_run(rank, spec, (struct call_mode){.blocking = true}));
    for (int turn = 0; turn < 2; turn++) {
        gpu_use(0);
        CHECK_OK(gpu_sample_run(rank, spec, true));
        CU(cuDevicePrimaryCtxReset_v2(0));
    }
}

TEST(the_driver_may_be_loaded_late_and_the_device_be_reset)
{
    run_job("00", true, load_late_and_reset, NULL);
}

/* The copy returns before the data is on the device. */
static void call_after_default_stream(struct rank *rank)
{
    gpu_use(0);
    uint32_t value = (uint32_t)rank->rank + 1, *device = gpu_alloc(ON_DEVICE, sizeof(value));

    for (int turn = 0; turn < 20; turn++) {
        uint32_t sum;
        gpu_enqueue_copy(device, &value, sizeof(value), NULL);
        CHECK_OK(colld_allreduce(rank->group, COLLD_IN_PLACE, device, 1, COLLD_UINT32, COLLD_SUM, NULL));
        gpu_copy(&sum, device, sizeof(sum));
        CHECK(sum == 3);
    }
}

TEST(a_call_without_a_stream_comes_after_the_default_stream)
{
    run_job("00", true, call_after_default_stream, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(every_collective_takes_device_memory),
        CLUSTER_TEST(ranks_and_buffers_may_differ_in_their_kind_of_memory),
        CLUSTER_TEST(a_call_may_be_larger_than_the_page_locked_memory),
        CLUSTER_TEST(a_large_call_streams_through_memory_that_does_not_grow_with_it),
        CLUSTER_TEST(results_have_the_same_bits_as_on_the_host),
        CLUSTER_TEST(messages_take_device_memory),
        CLUSTER_TEST(a_process_may_use_several_gpus_and_needs_no_current_context),
        CLUSTER_TEST(a_plan_takes_device_memory),
        CLUSTER_TEST(the_driver_may_be_loaded_late_and_the_device_be_reset),
        CLUSTER_TEST(a_call_without_a_stream_comes_after_the_default_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
