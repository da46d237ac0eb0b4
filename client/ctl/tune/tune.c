/* collctl tune: fits the model to the cluster, then seeks rules where measurement still beats it. */
#include <err.h>
#include <string.h>

#include "client/ctl/tune/fit.h"
#include "client/ctl/tune/output.h"
#include "proto/base/quantity.h"

#define SMALLEST_SIZE 256
#define MAX_SIZE_LOW (64 * KIB)
#define MAX_SIZE_HIGH GIB

/* Roughly how many trials the fit and one contest take. Trials are planned to fill half of the time, since
 * each also forms a group, and a trial of long calls overruns its duration. */
#define FIT_TRIALS 160
#define CONTEST_TRIALS 20
#define DURATION_MIN (2 * MILLISECOND)
#define DURATION_MAX SECOND

/* A v form is measured as its plain form. */
static enum exit_code want(struct advice *advice, const char *name)
{
    uint32_t named;
    if (read_collective(name, &named))
        return EXIT_USAGE;
    if (!collective_has_data(named))
        return fail(EXIT_USAGE, "%s moves no data, so it has no algorithms to choose from", name);

    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (!collectives[collective].varied && (collective == named || varied_form(collective) == named))
            advice->series[collective].wanted = true;
    return EXIT_OK;
}

static enum exit_code read_collectives(const char *list, struct advice *advice)
{
    if (!list) {
        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
            advice->series[collective].wanted = collective_has_data(collective) &&
                                                !collectives[collective].varied &&
                                                collectives[collective].family != FAMILY_SCAN;
        return EXIT_OK;
    }

    CLEANUP(free) char *copy = must(strdup(list));
    enum exit_code code = EXIT_OK;
    for (char *rest = copy; rest && !code;) {
        const char *name = strsep(&rest, ",");
        code = want(advice, name + strspn(name, " "));
    }
    return code;
}

static enum exit_code read_limits(const struct options *options, uint64_t *size_max)
{
    if (parse_size(options->max_size, size_max) < 0 || *size_max < MAX_SIZE_LOW || *size_max > MAX_SIZE_HIGH)
        return fail(EXIT_USAGE, "--max-size takes a size from 64K to 1G, not \"%s\"", options->max_size);
    return options->time > 0 ? EXIT_OK : fail(EXIT_USAGE, "--time must be above zero");
}

/* Every block needs an element. */
static uint64_t smallest_size(uint32_t nodes)
{
    uint64_t size = SMALLEST_SIZE;
    while (size < nodes * sizeof(float))
        size *= SIZE_FACTOR;
    return size;
}

/* Divides the remaining time among the contests from this size up, plus `trials` other trials. */
static void set_pace(struct session *session, const struct advice *advice, uint64_t size, int64_t trials)
{
    for (; size <= session->size_max; size *= SIZE_FACTOR)
        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
            trials += advice->series[collective].wanted ? CONTEST_TRIALS : 0;

    const int64_t share = (session->deadline - clock_now()) / 2 / MAX(trials, 1);
    session->duration = MIN(MAX(share, DURATION_MIN), DURATION_MAX);
}

/* Runs the contest for a collective's next size. Returns the estimated nanoseconds for the size after it. */
static double extend(struct session *session, struct series *series, enum collective collective,
                     uint64_t size)
{
    const struct setting neighbour =
        series->count ? series->findings[series->count - 1].setting : (struct setting){0};
    session->next_cost = 0;
    series->findings[series->count++] = contest(session, collective, size, &neighbour);
    return session->next_cost;
}

/* Small sizes come first, and a collective stops at a size that the time left would not cover. */
static void hold_contests(struct session *session, struct advice *advice)
{
    double costs[COLLECTIVE_COUNT] = {0};
    char text[QUANTITY_BYTES];

    for (uint64_t size = session->size_min, row = 0; size <= session->size_max; size *= SIZE_FACTOR, row++) {
        bool announced = false;
        set_pace(session, advice, size, 0);
        for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            struct series *series = &advice->series[collective];
            if (!series->wanted || series->count != row ||
                (row && costs[collective] > (double)(session->deadline - clock_now())))
                continue;
            if (!announced)
                warnx("comparing algorithms at %s", format_size(size, text));
            announced = true;
            costs[collective] = extend(session, series, collective, size);
        }
    }
}

enum exit_code verb_tune(const struct options *options)
{
    CLEANUP(session) struct session session = {0};
    struct advice advice = {0};
    if (read_collectives(options->collectives, &advice) || read_limits(options, &session.size_max))
        return EXIT_USAGE;

    session_open(&session, options);
    session.size_min = smallest_size(session.nodes);
    set_pace(&session, &advice, session.size_min, FIT_TRIALS);
    warnx("measuring latency%s on %u nodes", fit_measures_bandwidth(&session) ? " and bandwidth" : "",
          session.nodes);
    advice.fit_error = fit_tuning(&session);
    hold_contests(&session, &advice);
    advice_print(&session, &advice);
    return EXIT_OK;
}
