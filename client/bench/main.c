/* colld-bench: measures a collective for each type, op, root and size that the command line asks for. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "client/bench/report.h"
#include "client/bench/usage.h"
#include "proto/base/clock.h"
#include "proto/base/limit.h"

#define PAGE_BYTES (4 * KIB)

struct bench {
    const struct options *options;
    struct world world;
    void *input, *output;
    struct report report; /* used only on rank 0 */
    int64_t wrong;
};

static void *buffer_new(const struct options *options)
{
    size_t bytes = 1;
    for (size_t i = 0; i < options->size_count; i++)
        bytes = MAX(bytes, options->sizes[i]);
    if (!options->heap)
        return backend_alloc(bytes);

    void *buffer = aligned_alloc(PAGE_BYTES, roundup(bytes, PAGE_BYTES));
    if (!buffer)
        errx(EXIT_FAILURE, "cannot allocate %zu bytes: %s", bytes, limit_explain(errno));
    return buffer;
}

static void buffer_free(const struct options *options, void *buffer)
{
    if (options->heap)
        free(buffer);
    else
        backend_free(buffer);
}

static void run_row(struct bench *bench, struct trial *trial)
{
    const struct options *options = bench->options;
    struct measurement row[PLACEMENTS];

    for (enum placement placement = options->first_placement; placement <= options->last_placement;
         placement++) {
        trial->in_place = placement == IN_PLACE;
        row[placement] = measure(trial, &options->effort);
        bench->wrong += row[placement].wrong;
    }
    if (bench->world.rank == 0)
        report_row(&bench->report, trial, row);
}

/* A size is rounded down to whole elements for each block, and skipped if that repeats the one before. */
static void run_sizes(struct bench *bench, struct trial *trial)
{
    for (size_t i = 0; i < bench->options->size_count; i++) {
        const size_t count = bench->options->sizes[i] / trial->type->bytes / trial_blocks(trial);
        if (i > 0 && count == trial->count)
            continue;
        trial->count = count;
        run_row(bench, trial);
    }
}

static void run_roots(struct bench *bench, const struct type *type, const struct op *op)
{
    const struct options *options = bench->options;
    struct trial trial = {
        .collective = options->collective,
        .type = type,
        .op = op,
        .world = bench->world,
        .input = bench->input,
        .output = bench->output,
        .root = (int)options->root,
        .posted = options->overlap,
        .persistent = options->persistent,
        .work = options->work,
    };

    if (options->root != ALL_ROOTS)
        run_sizes(bench, &trial);
    else
        for (trial.root = 0; trial.root < bench->world.size; trial.root++)
            run_sizes(bench, &trial);
}

static void run_ops(struct bench *bench, const struct type *type)
{
    const struct op *chosen = bench->options->op;
    if (!chosen) {
        for (const struct op *op = all_ops; op->name; op++)
            if (op->kinds & type->kind && backend_has_op(op->id) &&
                collective_can_check(bench->options->collective, op))
                run_roots(bench, type, op);
    } else if (chosen->kinds & type->kind) {
        run_roots(bench, type, chosen);
    }
}

static void run_types(struct bench *bench)
{
    const struct type *chosen = bench->options->type;
    for (const struct type *type = all_types; type->name; type++)
        if (chosen ? type == chosen : backend_has_type(type->id))
            run_ops(bench, type);
}

static int run(const struct options *options, struct world world)
{
    if (options->root >= world.size) {
        if (world.rank == 0)
            warnx("the root is %ld, but the last rank is %d", options->root, world.size - 1);
        return EXIT_USAGE;
    }

    struct bench bench = {options, world, .input = buffer_new(options), .output = buffer_new(options)};
    if (world.rank == 0)
        report_begin(&bench.report, options, world.size);
    run_types(&bench);
    if (world.rank == 0)
        report_end(&bench.report, bench.wrong);

    buffer_free(options, bench.input);
    buffer_free(options, bench.output);
    return bench.wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

static char cpu_limit_message[160];

static void exit_for_cpu_time(UNUSED int number)
{
    UNUSED const ssize_t written = write(STDERR_FILENO, cpu_limit_message, strlen(cpu_limit_message));
    _exit(EXIT_FAILURE);
}

/* At the hard CPU limit the kernel sends SIGKILL, so a timer fires just before it to print the reason. */
static void stop_before_cpu_limit(void)
{
    const rlim_t seconds = limit_get(RLIMIT_CPU);
    if (seconds > INT32_MAX)
        return;

    snprintf(cpu_limit_message, sizeof(cpu_limit_message), "%s: stopping: %s, and that is nearly used up\n",
             program_invocation_short_name, limit_describe(RLIMIT_CPU));
    const int64_t left = (int64_t)seconds * SECOND - SECOND / 2 - clock_read(CLOCK_PROCESS_CPUTIME_ID);
    const struct timespec span = clock_timespec(MAX(left, MILLISECOND));
    signal(SIGPROF, exit_for_cpu_time);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {span.tv_sec, span.tv_nsec / MICROSECOND}}, NULL);
}

int main(int argc, char **argv)
{
    static struct options options;
    limit_require_stack(program_invocation_short_name, 64 * KIB);
    options_parse(&options, argc, argv);
    limit_catch_file_size();
    stop_before_cpu_limit();

    struct world world;
    const char *failure = backend_join(&world);
    if (failure)
        errx(EXIT_FAILURE, "%s", failure);

    const int status = run(&options, world);
    /* A launcher ends the job when one rank fails, so none may exit before rank 0 has printed. */
    backend_barrier(&(struct call){0});
    backend_leave();
    return status;
}
