/* Times and checks a trial, on all ranks together. */
#include "client/bench/measure.h"

#include <err.h>
#include <errno.h>

#include "client/bench/check.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

/* Reading the clock takes tens of nanoseconds, which shows in the mean of calls shorter than this. */
#define SHORT_CALL (20 * MICROSECOND)

static int64_t over_ranks(colld_op op, int64_t own)
{
    int64_t all;
    backend_allreduce(&(struct call){.src = &own, .dst = &all, .count = 1, .type = COLLD_INT64, .op = op});
    return all;
}

static int64_t start_together(void)
{
    backend_barrier(&(struct call){0});
    return clock_now();
}

/* Returns the slowest rank's total. */
static int64_t time_batch(struct trial *trial, long calls)
{
    const int64_t start = start_together();
    for (long i = 0; i < calls; i++)
        trial_run(trial);
    return over_ranks(COLLD_MAX, clock_now() - start);
}

/* Like time_batch, and also stores this rank's time for each call in `spans`. */
static int64_t time_each(struct trial *trial, long calls, int64_t *spans)
{
    const int64_t start = start_together();
    int64_t previous = start;
    for (long i = 0; i < calls; i++) {
        trial_run(trial);
        const int64_t now = clock_now();
        spans[i] = now - previous;
        previous = now;
    }
    return over_ranks(COLLD_MAX, previous - start);
}

/* Returns how many calls fit in `budget`. Every rank sees the same times, and so gets the same count. */
static long calls_within(struct trial *trial, int64_t budget)
{
    for (long calls = 1;; calls *= 4) {
        const int64_t span = time_batch(trial, calls);
        if (span > budget / 16 || calls > ITERATIONS_MAX / 16) {
            const double fitting = (double)calls * (double)budget / (double)span;
            return (long)MAX(1, MIN(fitting, ITERATIONS_MAX));
        }
    }
}

static int compare_spans(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

static int64_t percentile(const int64_t *sorted, long count, long percent)
{
    return over_ranks(COLLD_MAX, sorted[howmany(count * percent, 100) - 1]);
}

static struct measurement time_calls(struct trial *trial, long calls)
{
    CLEANUP(free) int64_t *spans = calloc(calls, sizeof(*spans));
    if (!spans)
        errx(EXIT_FAILURE, "cannot keep %ld times: %s", calls, limit_explain(errno));

    int64_t total = time_each(trial, calls, spans);
    if (total / calls < SHORT_CALL)
        total = time_batch(trial, calls);

    qsort(spans, calls, sizeof(*spans), compare_spans);
    struct measurement measurement = {.iterations = calls};
    measurement.mean = (double)total / (double)calls - (double)trial->work;
    /* Not in the initializer, whose order is unspecified: these are collective. */
    measurement.p50 = (double)(percentile(spans, calls, 50) - trial->work);
    measurement.p99 = (double)(percentile(spans, calls, 99) - trial->work);
    return measurement;
}

/* Runs `checks` checked calls for each of the trial's roots. */
static int64_t count_wrong(struct trial *trial, long checks)
{
    int64_t wrong = 0;
    for (long round = 1; round <= checks * trial->root_count; round++) {
        const struct root_call *root_call = &trial->root_calls[trial->next_root];
        check_prepare(trial, root_call, round);
        trial_run(trial);
        wrong += check_count_wrong(trial, root_call, round);
    }
    /* The sum comes from the library under test, which must not be able to clear this rank's own count. */
    const int64_t everywhere = over_ranks(COLLD_SUM, wrong);
    return MAX(wrong, everywhere);
}

struct measurement measure(struct trial *trial, const struct effort *effort)
{
    trial_open(trial);
    for (int i = 0; i < trial->root_count; i++)
        check_prepare(trial, &trial->root_calls[i], 0);
    time_batch(trial, effort->warmups);

    const long calls = effort->budget ? calls_within(trial, effort->budget) : effort->iterations;
    /* A library's first few thousand calls touch its pages for the first time. */
    if (effort->budget)
        time_batch(trial, calls / 2);
    struct measurement measurement = time_calls(trial, calls);
    measurement.wrong = count_wrong(trial, effort->checks);
    trial_close(trial);
    return measurement;
}
