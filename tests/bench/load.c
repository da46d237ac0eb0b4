/* The ranks of the fairness benchmark. Rank 0 prints one line.
 *
 *   load small SECONDS   8-byte allreduces; the p50, p99 and maximum of their times in ms, and their number
 *   load bulk SECONDS    256 MiB allreduces until it is killed; Mbit/s of results, after a time to settle */
#include <stdio.h>
#include <string.h>

#include "colld.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

/* Without a pause, most calls would fall in the moments when the link happens to be free. */
#define PAUSE (2 * MILLISECOND)
#define SETTLING (2 * SECOND)
#define BULK_COUNT (256 * MIB / sizeof(uint32_t))
#define MARK_STRIDE (64 * KIB / sizeof(uint32_t))

static colld_group *group;

static void require(bool condition, const char *otherwise)
{
    if (!condition) {
        fprintf(stderr, "load: %s\n", otherwise ? otherwise : colld_last_error());
        exit(1);
    }
}

static int compare_times(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return ORDER(a, b);
}

static void time_small_calls(int64_t span)
{
    const size_t most = (size_t)(span / PAUSE) + 2;
    CLEANUP(free) double *times = calloc(most, sizeof(*times));
    require(times, "out of memory");
    require(colld_barrier(group, NULL) == COLLD_OK, NULL);

    size_t calls = 0;
    for (int64_t end = clock_now() + span, over = 0; !over && calls < most;) {
        usleep(PAUSE / MICROSECOND);
        const int64_t start = clock_now();
        over = start > end;
        require(colld_allreduce(group, &over, &over, 1, COLLD_INT64, COLLD_SUM, NULL) == COLLD_OK, NULL);
        times[calls++] = (double)(clock_now() - start) / MILLISECOND;
    }
    qsort(times, calls, sizeof(*times), compare_times);
    if (colld_rank(group) == 0)
        printf("%.3f %.3f %.3f %zu\n", times[calls / 2], times[calls * 99 / 100], times[calls - 1], calls);
}

/* A call takes seconds, so progress is measured from markers in its buffer, which become sums as it runs. */
struct stream {
    uint32_t *data;
    colld_request *request;
    size_t calls; /* the number of finished calls */
};

static size_t summed_bytes(const struct stream *stream)
{
    const volatile uint32_t *data = stream->data;
    size_t marks = 0;
    for (size_t i = 0; i < BULK_COUNT; i += MARK_STRIDE)
        marks += data[i] == (uint32_t)colld_size(group);
    return marks * MARK_STRIDE * sizeof(*data);
}

static void post(struct stream *stream)
{
    for (size_t i = 0; i < BULK_COUNT; i += MARK_STRIDE)
        stream->data[i] = 1;
    const colld_status status = colld_allreduce(group, COLLD_IN_PLACE, stream->data, BULK_COUNT, COLLD_UINT32,
                                                COLLD_SUM, &stream->request);
    require(status == COLLD_OK, NULL);
}

/* Returns the bytes so far. */
static size_t stream_for(struct stream *stream, int64_t span)
{
    const size_t bytes = BULK_COUNT * sizeof(*stream->data);
    for (int64_t end = clock_now() + span, left = span; left > 0; left = end - clock_now()) {
        const colld_status status = colld_wait(stream->request, (int)howmany(left, MILLISECOND));
        if (status == COLLD_PENDING)
            continue;
        require(status == COLLD_OK, NULL);
        require(summed_bytes(stream) == bytes, "a wrong sum");
        stream->calls++;
        post(stream);
    }
    return stream->calls * bytes + summed_bytes(stream);
}

static void stream_for_ever(int64_t span)
{
    struct stream stream = {.data = colld_alloc(BULK_COUNT * sizeof(*stream.data))};
    require(stream.data, NULL);
    memset(stream.data, 0, BULK_COUNT * sizeof(*stream.data));
    post(&stream);

    const size_t before = stream_for(&stream, SETTLING);
    const int64_t start = clock_now();
    const size_t bytes = stream_for(&stream, span) - before;
    if (colld_rank(group) == 0)
        printf("%.1f\n", 8.0 * (double)bytes * MICROSECOND / (double)(clock_now() - start));
    fflush(stdout);
    for (;;)
        stream_for(&stream, SECOND);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: load small|bulk SECONDS");
    const int64_t span = strtol(argv[2], NULL, 10) * SECOND;
    require(colld_join_env(&group) == COLLD_OK, NULL);
    (strcmp(argv[1], "small") == 0 ? time_small_calls : stream_for_ever)(span);
    colld_leave(group);
    return 0;
}
