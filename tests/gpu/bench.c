/* bench [LARGEST_MIB]: times allreduces of device memory on one host, beside the two copies that they need.
 *
 * All ranks share one GPU. Each figure is the median of rank 0's rounds, in which the ways take turns. */
#include "tests/gpu/gpu.h"
#include "tests/harness/job.h"

#define ROUNDS 7
#define BYTES_IN_ROUND (512 * MIB)
#define CALLS_MAX 500

struct buffers {
    size_t bytes;
    void *device[2], *locked[2], *streams[2];
};

/* A download and an upload at once, which is the best that the bus allows. */
static void copy_both_ways(UNUSED colld_group *group, const struct buffers *buffers, size_t calls)
{
    for (size_t call = 0; call < calls; call++) {
        gpu_enqueue_copy(buffers->locked[0], buffers->device[0], buffers->bytes, buffers->streams[0]);
        gpu_enqueue_copy(buffers->device[1], buffers->locked[1], buffers->bytes, buffers->streams[1]);
        CU(cuStreamSynchronize(buffers->streams[0]));
        CU(cuStreamSynchronize(buffers->streams[1]));
    }
}

static void copy_in_turn(UNUSED colld_group *group, const struct buffers *buffers, size_t calls)
{
    for (size_t call = 0; call < calls; call++) {
        gpu_enqueue_copy(buffers->locked[0], buffers->device[0], buffers->bytes, buffers->streams[0]);
        gpu_enqueue_copy(buffers->device[1], buffers->locked[0], buffers->bytes, buffers->streams[0]);
        CU(cuStreamSynchronize(buffers->streams[0]));
    }
}

static void sum(colld_group *group, const struct buffers *buffers, colld_request **request)
{
    CHECK_OK(colld_allreduce(group, COLLD_IN_PLACE, buffers->device[0], buffers->bytes / sizeof(uint32_t),
                             COLLD_UINT32, COLLD_SUM, request));
}

static void sum_blocking(colld_group *group, const struct buffers *buffers, size_t calls)
{
    for (size_t call = 0; call < calls; call++)
        sum(group, buffers, NULL);
}

static void sum_in_stream(colld_group *group, const struct buffers *buffers, size_t calls)
{
    static colld_request *requests[CALLS_MAX];

    CHECK_OK(colld_set_stream(group, buffers->streams[0]));
    for (size_t call = 0; call < calls; call++)
        sum(group, buffers, &requests[call]);
    for (size_t call = 0; call < calls; call++)
        CHECK_OK(colld_wait(requests[call], -1));
    CHECK_OK(colld_set_stream(group, COLLD_NO_STREAM));
}

static const struct way {
    void (*run)(colld_group *group, const struct buffers *buffers, size_t calls);
    bool sums;
} ways[] = {{copy_both_ways, false}, {copy_in_turn, false}, {sum_blocking, true}, {sum_in_stream, true}};

/* This also warms the way up. */
static void check_way(const struct rank *rank, const struct buffers *buffers, const struct way *way)
{
    const size_t count = buffers->bytes / sizeof(uint32_t);

    pattern_fill(buffers->locked[0], count, rank->rank, 1);
    gpu_copy(buffers->device[0], buffers->locked[0], buffers->bytes);
    way->run(rank->group, buffers, 1);
    gpu_copy(buffers->locked[0], buffers->device[0], buffers->bytes);
    CHECK(!way->sums || pattern_is_summed(buffers->locked[0], count, rank->size, 1));
}

static double time_way(const struct rank *rank, const struct buffers *buffers, const struct way *way)
{
    const size_t calls = MAX(1, MIN(BYTES_IN_ROUND / buffers->bytes, gpu_is_real() ? CALLS_MAX : 2));

    CHECK_OK(colld_barrier(rank->group, NULL));
    const int64_t began = clock_now();
    way->run(rank->group, buffers, calls);
    CHECK_OK(colld_barrier(rank->group, NULL));
    return (double)(clock_now() - began) / MICROSECOND / (double)calls;
}

static int compare_times(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

static void measure(const struct rank *rank, const struct buffers *buffers)
{
    double times[LENGTH(ways)][ROUNDS];

    for (size_t way = 0; way < LENGTH(ways); way++)
        check_way(rank, buffers, &ways[way]);
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t way = 0; way < LENGTH(ways); way++)
            times[way][round] = time_way(rank, buffers, &ways[way]);
    if (rank->rank != 0)
        return;

    printf("%5d %9zu", rank->size, buffers->bytes / KIB);
    for (size_t way = 0; way < LENGTH(ways); way++) {
        qsort(times[way], ROUNDS, sizeof(double), compare_times);
        printf(" %14.1f", times[way][ROUNDS / 2]);
    }
    printf("\n");
    fflush(stdout);
}

static void measure_sizes(struct rank *rank)
{
    const size_t largest = *(const size_t *)rank->argument;
    struct buffers buffers;

    gpu_use(0);
    for (int i = 0; i < 2; i++) {
        buffers.device[i] = gpu_alloc(ON_DEVICE, largest);
        buffers.locked[i] = gpu_alloc(PAGE_LOCKED, largest);
        buffers.streams[i] = gpu_new_stream();
    }
    for (buffers.bytes = 4 * KIB; buffers.bytes <= largest; buffers.bytes *= 16)
        measure(rank, &buffers);
}

int main(int argc, char **argv)
{
    const size_t largest = (argc > 1 ? strtoul(argv[1], NULL, 10) : 256) * MIB;

    if (!largest || argc > 2) {
        fputs("usage: bench [LARGEST_MIB]\n", stderr);
        return 2;
    }
    puts(gpu_is_real() ? "times in microseconds"
                       : "no GPU: these times are the stand-in's, and mean nothing");
    printf("%5s %9s %14s %14s %14s %14s\n", "ranks", "KiB", "copies at once", "copies in turn", "blocking",
           "in a stream");
    fflush(stdout);
    run_job("00 0000", true, measure_sizes, &largest);
    return 0;
}
