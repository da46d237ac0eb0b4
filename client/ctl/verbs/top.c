/* collctl top: the cluster's groups, frame after frame. */
#include <err.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "client/ctl/common/findings.h"
#include "client/ctl/common/inquiry.h"
#include "client/ctl/common/report.h"
#include "client/ctl/common/terminal.h"
#include "client/ctl/verbs/activity.h"

#define INTERVAL_MIN (50 * MILLISECOND)
/* How long to wait for a daemon that has gone away, when the output is not a terminal. */
#define RECONNECT_TIMEOUT (60 * SECOND)
#define LINES_AROUND_ROWS 5

/* Long lines are cut rather than wrapped. */
#define BEGIN_SCREEN "\033[H\033[J\033[?7l"
#define END_SCREEN "\033[?7h"

static const struct column columns[] = {
    {"name", "NAME", .format = FORMAT_TEXT},
    {"label", "COMMUNICATOR", FORMAT_TEXT, ZERO_ABSENT},
    {"uid", "USER", .format = FORMAT_USER},
    {"job", NULL, FORMAT_TEXT, ZERO_ABSENT},
    {"slurm_job", "SLURM-JOB", FORMAT_NUMBER, ZERO_ABSENT},
    {"generation", .format = FORMAT_ID},
    {"state", "STATE", .format = FORMAT_STATE},
    {"size", "SIZE", .format = FORMAT_NUMBER},
    {"calls", .format = FORMAT_NUMBER},
    {"calls_per_second", "CALLS", .format = FORMAT_PER_SECOND},
    {"bytes_per_second", "DATA", .format = FORMAT_BYTES_PER_SECOND},
    {"latency_seconds", "LATENCY", FORMAT_SECONDS, ZERO_ABSENT},
    {"straggler", .format = FORMAT_NUMBER},
    {"straggler_job_rank", "STRAGGLER", .format = FORMAT_NUMBER},
    {"lateness_percent", "LATE", FORMAT_PERCENT, ZERO_BLANK},
    {"straggler_node", "ON", FORMAT_TEXT, ZERO_ABSENT},
    {0},
};

struct top {
    const struct options *options;
    bool on_screen;
    int keyboard; /* -1 for none */
    struct termios modes; /* the terminal's original modes */

    Pb__Inquiry inquiry;
    Pb__Reply *last;
    int64_t last_asked;
    bool waits; /* for the daemon to come back */
    long frames;
};

static void top_cleanup(struct top *top)
{
    if (top->keyboard >= 0)
        tcsetattr(top->keyboard, TCSANOW, &top->modes);
    message_free(top->last);
}

static void take_keyboard(struct top *top)
{
    if (!top->on_screen || tcgetattr(STDIN_FILENO, &top->modes) < 0)
        return;
    struct termios modes = top->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    top->keyboard = STDIN_FILENO;
    tcsetattr(top->keyboard, TCSANOW, &modes);
}

static size_t rows_that_fit(const struct top *top)
{
    struct winsize window = {0};
    if (!top->on_screen || ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || !window.ws_row)
        return SIZE_MAX;
    return (size_t)MAX(window.ws_row - LINES_AROUND_ROWS, 1);
}

static void print_frame(const struct top *top, const Pb__Findings *findings, const struct row *rows,
                        size_t count)
{
    const size_t shown = MIN(count, rows_that_fit(top));
    char now[16];
    strftime(now, sizeof(now), "%T", localtime(&(time_t){time(NULL)}));

    printf("%s%s  %zu group%s",
           top->on_screen ? BEGIN_SCREEN
           : top->frames  ? "\n"
                          : "",
           now, count, count == 1 ? "" : "s");
    if (findings->n_silent)
        printf("; no answer from %s%s", findings->silent[0]->node,
               findings->n_silent > 1 ? " and others" : "");
    printf("%s%s\n", findings->cut ? "; too many to show all" : "", top->keyboard >= 0 ? "  (q quits)" : "");
    if (count)
        report_rows(columns, rows, shown, "groups");
    if (shown < count)
        printf("and %zu more\n", count - shown);
    fputs(top->on_screen ? END_SCREEN : "", stdout);
}

static void show_frame(const struct top *top, const Pb__Findings *findings, int64_t asked)
{
    const double seconds = (double)(asked - top->last_asked) / SECOND;
    size_t count;
    CLEANUP(free)
    Pb__Activity *activities =
        activities_between(top->last ? top->last->inquire : NULL, findings, seconds, &count);
    CLEANUP(free) struct row *rows = must(calloc(count + 1, sizeof(*rows)));
    for (size_t i = 0; i < count; i++)
        rows[i].message = &activities[i].base;

    if (top->options->json)
        report_json(json_pack("{s:o, s:o, s:o, s:b}", "seconds", top->last ? json_real(seconds) : json_null(),
                              "groups", report_objects(columns, rows, count), "silent",
                              findings_encode_silent(findings), "cut", findings->cut));
    else
        print_frame(top, findings, rows, count);
}

static enum exit_code await_daemon(struct top *top, enum exit_code code, const char *error)
{
    if (!top->frames || code != EXIT_NO_DAEMON ||
        (!top->on_screen && clock_now() - top->last_asked > RECONNECT_TIMEOUT))
        return fail(code, "%s", error);
    if (!top->waits)
        warnx("the daemon does not answer; waiting for it");
    top->waits = true;
    return EXIT_OK;
}

/* Each frame uses a new connection, so a daemon restart between frames does no harm. */
static enum exit_code next_frame(struct top *top)
{
    CLEANUP(answer) struct answer answer = {0};
    const int64_t asked = clock_now();
    const enum exit_code code = rpc_inquire(top->options->socket, &top->inquiry, &answer);
    if (code)
        return await_daemon(top, code, answer.error);

    show_frame(top, answer.reply->inquire, asked);
    message_free(top->last);
    top->last = TAKE(answer.reply);
    top->last_asked = asked;
    top->waits = false;
    top->frames++;
    return fflush(stdout) == 0 ? EXIT_OK : EXIT_FAILED;
}

enum exit_code verb_top(const struct options *options)
{
    CLEANUP(top)
    struct top top = {
        .options = options, .on_screen = !options->json && is_ansi_terminal(STDOUT_FILENO), .keyboard = -1};
    const long frames = options->frames ?: top.on_screen ? LONG_MAX : 1;
    if (options->interval < INTERVAL_MIN)
        return fail(EXIT_USAGE, "--interval takes 50ms or more");
    enum exit_code code = inquiry_read(options, PB__TOPIC__STRAGGLERS, &top.inquiry);
    if (code)
        return code;

    interrupts_catch();
    take_keyboard(&top);
    do
        code = next_frame(&top);
    while (!code && top.frames < frames && pause_until(clock_now() + options->interval, top.keyboard));
    return code;
}
