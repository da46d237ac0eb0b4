/* collctl trace: records a group's calls for a while, and writes them as a timeline. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "client/ctl/common/inquiry.h"
#include "client/ctl/common/report.h"
#include "client/ctl/common/terminal.h"
#include "client/ctl/trace/timeline.h"

/* A trace ring holds 2,048 calls, so this keeps up with 40,000 calls a second. */
#define READING_INTERVAL (50 * MILLISECOND)

DEFINE_CLEANUP(FILE *, fclose)

/* Returns the newest running group with the name, or NULL. */
static const Pb__Finding *find_running(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_groups; i++)
        if (findings->groups[i]->generation && !findings->groups[i]->ending_case &&
            findings->groups[i]->source == PB__SOURCE__GROUP)
            return findings->groups[i];
    return NULL;
}

static enum exit_code refuse_file(const char *path, int error)
{
    const enum exit_code code = error == EACCES ? EXIT_DENIED : EXIT_FAILED;
    return fail(code, "cannot write %s: %s", path, strerror(error));
}

/* Records until the time is up, there are enough calls, the group ends, or the user interrupts. */
static enum exit_code record(const struct options *options, Pb__Inquiry *inquiry, struct recording *recording,
                             struct answer *answer)
{
    const int64_t began = clock_now();
    inquiry->after = UINT64_MAX;
    interrupts_catch();

    for (bool last = false;;) {
        const enum exit_code code = rpc_inquire(options->socket, inquiry, answer);
        if (code || !recording_add(recording, answer->reply->inquire))
            return code;

        const size_t calls = recording_measure(recording).fewest;
        const int64_t elapsed = clock_now() - began;
        if (last || calls == recording->calls_max)
            return EXIT_OK;
        progress_show("tracing: %.1f s, %zu calls; Ctrl-C ends it early", (double)elapsed / SECOND, calls);
        inquiry->after = recording->after;
        last = !pause_until(clock_now() + READING_INTERVAL, -1) || clock_now() - began >= options->time;
    }
}

static void summarise(const struct options *options, const struct recording *recording,
                      struct coverage coverage)
{
    if (options->json)
        return report_json(json_pack("{s:o, s:I, s:I, s:I, s:I, s:I}", "file", format_text(options->output),
                                     "nodes", (json_int_t)recording->count, "ranks",
                                     (json_int_t)coverage.ranks, "calls", (json_int_t)coverage.most, "missed",
                                     (json_int_t)coverage.missed, "clock_error_ns",
                                     (json_int_t)coverage.clock_error));

    printf("wrote %zu calls of %zu ranks to %s, for https://ui.perfetto.dev\n", coverage.most, coverage.ranks,
           options->output);
    if (recording->count > 1)
        printf("each node's times are right to within %.0f us\n", (double)coverage.clock_error / MICROSECOND);
    if (coverage.missed)
        printf("%" PRIu64 " calls in between came too fast to be read\n", coverage.missed);
    if (!coverage.most)
        puts("no call has ended meanwhile: try a longer --time, or \"collctl why\"");
}

static enum exit_code trace(const struct options *options, Pb__Inquiry *inquiry, const Pb__Finding *group)
{
    CLEANUP(fclose) FILE *file = fopen(options->output, "we");
    if (!file)
        return refuse_file(options->output, errno);

    CLEANUP(recording) struct recording recording = {.calls_max = (size_t)options->calls};
    CLEANUP(answer) struct answer answer = {0};
    inquiry->generation = group->generation;
    const enum exit_code code = record(options, inquiry, &recording, &answer);

    progress_show("writing the timeline");
    timeline_write(&recording, group, file);
    const int error = ferror(file) || fclose(TAKE(file)) != 0 ? errno : 0;
    progress_clear();
    if (error)
        return refuse_file(options->output, error);

    const struct coverage coverage = recording_measure(&recording);
    summarise(options, &recording, coverage);
    if (code)
        return fail(code, "the trace was cut short: %s", answer.error);
    inquiry_warn_of_gaps(answer.reply->inquire);
    if (coverage.ranks < group->size)
        return fail(EXIT_FAILED, "%zu of the %u ranks are not in the trace", group->size - coverage.ranks,
                    group->size);
    return EXIT_OK;
}

enum exit_code verb_trace(const struct options *options)
{
    if (!options->output)
        return fail(EXIT_USAGE, "trace needs -o FILE");

    CLEANUP(answer) struct answer answer = {0};
    Pb__Inquiry inquiry;
    const enum exit_code code =
        inquiry_read(options, PB__TOPIC__TRACE, &inquiry) ?: inquiry_find_owner(options, &inquiry, &answer);
    if (code)
        return code;

    const Pb__Finding *group = find_running(answer.reply->inquire);
    if (group)
        return trace(options, &inquiry, group);
    inquiry_warn_of_gaps(answer.reply->inquire);
    return fail(EXIT_NOT_FOUND, "no group \"%s\" is running", inquiry.name);
}
