/* Prints the results. */
#include "client/bench/report.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>

#include "proto/base/clock.h"
#include "proto/base/limit.h"

static void flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        errx(EXIT_FAILURE, "cannot write the output: %s", limit_explain(errno));
}

static const struct {
    const char *heading, *key;
} placements[PLACEMENTS] = {
    [OUT_OF_PLACE] = {"out-of-place", "out_of_place"},
    [IN_PLACE] = {"in-place", "in_place"},
};

static double microseconds(double nanoseconds)
{
    return nanoseconds / MICROSECOND;
}

/* Bytes per nanosecond equal GB/s. An overlapped call also ran during the computation, so that time is
 * added back. */
static double algbw(const struct trial *trial, const struct measurement *measurement)
{
    return (double)trial_bytes(trial) / (measurement->mean + (double)trial->work);
}

static double busbw(const struct trial *trial, const struct measurement *measurement)
{
    return algbw(trial, measurement) * trial->collective->bus_factor(trial->world.size);
}

static int root_of(const struct trial *trial)
{
    return trial_has(trial, ROOTED) && trial->root != ROTATING_ROOT ? trial->root : -1;
}

static const char *buffers_of(const struct options *options)
{
    return options->heap ? "heap" : "shared";
}

/* The percentiles come last, so that the other columns are where scripts for nccl-tests expect them. */
static void table_begin(const struct options *options, int ranks)
{
    const enum placement first = options->first_placement, last = options->last_placement;

    printf("# %s through %s, %d %s, %s buffers\n", options->collective->name, backend_name, ranks,
           ranks == 1 ? "rank" : "ranks", buffers_of(options));
    if (options->root == ROTATING_ROOT)
        printf("# The root rotates from call to call.\n");
    if (options->persistent)
        printf("# Calls are persistent.\n");
    if (options->overlap)
        printf("# Times are what a call adds to %g ms of computing.\n", (double)options->work / MILLISECOND);

    printf("#\n#%41s", "");
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %33s", placements[placement].heading);
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %21s", placements[placement].heading);

    printf("\n#%10s %10s %8s %5s %4s", "size", "count", "type", "redop", "root");
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %10s %7s %7s %6s", "time", "algbw", "busbw", "#wrong");
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %10s %10s", "p50", "p99");

    printf("\n#%10s %10s %19s", "(B)", "(elements)", "");
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %10s %7s %7s %6s", "(us)", "(GB/s)", "(GB/s)", "");
    for (enum placement placement = first; placement <= last; placement++)
        printf(" %10s %10s", "(us)", "(us)");
    printf("\n");
}

static void table_row(struct report *report, const struct trial *trial, const struct measurement *row)
{
    const struct options *options = report->options;
    const enum placement first = options->first_placement, last = options->last_placement;

    printf("%11zu %10zu %8s %5s %4d", trial_bytes(trial), trial->count, trial->type->name, trial->op->name,
           root_of(trial));
    for (const struct measurement *cell = &row[first]; cell <= &row[last]; cell++) {
        printf(" %10.2f %7.2f %7.2f", microseconds(cell->mean), algbw(trial, cell), busbw(trial, cell));
        if (options->effort.checks)
            printf(" %6" PRId64, cell->wrong);
        else
            printf(" %6s", "N/A");
        report->busbw_total += busbw(trial, cell);
        report->busbw_count++;
    }
    for (const struct measurement *cell = &row[first]; cell <= &row[last]; cell++)
        printf(" %10.2f %10.2f", microseconds(cell->p50), microseconds(cell->p99));
    printf("\n");
    flush_output();
}

static void table_end(const struct report *report, int64_t wrong)
{
    if (report->options->effort.checks)
        printf("# Out of bounds values : %" PRId64 " %s\n", wrong, wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g\n", report->busbw_total / (double)report->busbw_count);
}

static json_t *wrong_to_json(const struct options *options, int64_t wrong)
{
    return options->effort.checks ? json_integer(wrong) : json_null();
}

static json_t *document_new(const struct options *options, int ranks)
{
    json_t *document =
        json_pack("{s:s, s:s, s:i, s:s, s:b, s:b}", "collective", options->collective->name, "library",
                  backend_name, "ranks", ranks, "buffers", buffers_of(options), "root_rotates",
                  options->root == ROTATING_ROOT, "persistent", options->persistent);
    if (options->overlap)
        json_object_set_new(document, "overlap_us", json_real(microseconds((double)options->work)));
    json_object_set_new(document, "results", json_array());
    return document;
}

static json_t *cell_to_json(const struct options *options, const struct trial *trial,
                            const struct measurement *cell)
{
    json_t *object = json_object();
    json_object_set_new(object, "iterations", json_integer(cell->iterations));
    json_object_set_new(object, "time_us", json_real(microseconds(cell->mean)));
    json_object_set_new(object, "p50_us", json_real(microseconds(cell->p50)));
    json_object_set_new(object, "p99_us", json_real(microseconds(cell->p99)));
    json_object_set_new(object, "algbw", json_real(algbw(trial, cell)));
    json_object_set_new(object, "busbw", json_real(busbw(trial, cell)));
    json_object_set_new(object, "wrong", wrong_to_json(options, cell->wrong));
    return object;
}

static void document_row(const struct report *report, const struct trial *trial,
                         const struct measurement *row)
{
    const struct options *options = report->options;
    json_t *object = json_pack("{s:I, s:I, s:s, s:s, s:i}", "size", (json_int_t)trial_bytes(trial), "count",
                               (json_int_t)trial->count, "type", trial->type->name, "redop", trial->op->name,
                               "root", root_of(trial));
    for (enum placement placement = options->first_placement; placement <= options->last_placement;
         placement++)
        json_object_set_new(object, placements[placement].key, cell_to_json(options, trial, &row[placement]));
    json_array_append_new(json_object_get(report->document, "results"), object);
}

static void document_end(const struct report *report, int64_t wrong)
{
    json_object_set_new(report->document, "wrong", wrong_to_json(report->options, wrong));
    json_dumpf(report->document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
    printf("\n");
    json_decref(report->document);
}

void report_begin(struct report *report, const struct options *options, int ranks)
{
    *report = (struct report){.options = options};
    if (options->json)
        report->document = document_new(options, ranks);
    else
        table_begin(options, ranks);
}

void report_row(struct report *report, const struct trial *trial, const struct measurement row[PLACEMENTS])
{
    if (report->options->json)
        document_row(report, trial, row);
    else
        table_row(report, trial, row);
}

void report_end(struct report *report, int64_t wrong)
{
    if (report->options->json)
        document_end(report, wrong);
    else
        table_end(report, wrong);
    flush_output();
}
