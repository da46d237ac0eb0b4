/* Bandwidth estimation, and striping over rails. */
#include "daemon/transport/links/estimator.h"

#include "daemon/config/config.h"
#include "proto/base/clock.h"

/* The time constant of the moving average, in time with a backlog. */
#define DECAY_TIME (100.0 * MILLISECOND)
#define BACKLOG_TIME (50.0 * MILLISECOND)
#define BACKLOG_MIN (256 * KIB)

void estimator_send(struct estimator *estimator, size_t bytes, int64_t now)
{
    if (!estimator->backlog)
        estimator->busy_since = now;
    estimator->backlog += bytes;
}

void estimator_deliver(struct estimator *estimator, size_t bytes, int64_t now)
{
    if (!estimator->backlog)
        return;

    const double took = (double)(now - estimator->busy_since) + 1, kept = DECAY_TIME / (DECAY_TIME + took);
    estimator->bytes = estimator->bytes * kept + (double)bytes;
    estimator->nanoseconds = estimator->nanoseconds * kept + took;
    estimator->backlog -= MIN(bytes, estimator->backlog);
    estimator->busy_since = now;
}

void estimator_restart(struct estimator *estimator)
{
    estimator->backlog = 0;
    estimator->acked = estimator->asked;
}

double estimator_bandwidth(const struct estimator *estimator)
{
    return estimator->nanoseconds > 0 ? estimator->bytes / estimator->nanoseconds * SECOND : 0;
}

/* A rail that has not been measured counts as the slowest that has. */
static void find_speeds(const struct estimator *const *estimators, uint32_t count, double *speeds)
{
    double slowest = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        speeds[rail] = estimator_bandwidth(estimators[rail]);
        if (speeds[rail] > 0 && (slowest == 0 || speeds[rail] < slowest))
            slowest = speeds[rail];
    }
    for (uint32_t rail = 0; rail < count; rail++)
        if (speeds[rail] == 0)
            speeds[rail] = slowest > 0 ? slowest : 1;
}

/* Water-filling: returns the time at which the rails finish together, if `bytes` is spread over those
 * whose backlog ends before then. */
static double common_finish(const struct estimator *const *estimators, const double *speeds, uint32_t count,
                            double bytes)
{
    double finish = (bytes + (double)estimators[0]->backlog) / speeds[0];

    for (uint32_t pass = 0; pass < count; pass++) {
        double load = bytes, speed = 0;
        for (uint32_t rail = 0; rail < count; rail++) {
            if ((double)estimators[rail]->backlog < finish * speeds[rail]) {
                load += (double)estimators[rail]->backlog;
                speed += speeds[rail];
            }
        }
        finish = load / speed;
    }
    return finish;
}

void estimators_stripe(const struct estimator *const *estimators, uint32_t count, size_t bytes,
                       size_t *shares)
{
    double speeds[DEVICES_MAX] = {0};
    find_speeds(estimators, count, speeds);

    /* Find the rail that would finish first. For a very small transfer, only the backlog counts. */
    const double weight = bytes < MEASURED_BYTES_MIN ? 0 : (double)bytes;
    uint32_t first = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        shares[rail] = 0;
        if (((double)estimators[rail]->backlog + weight) / speeds[rail] <
            ((double)estimators[first]->backlog + weight) / speeds[first])
            first = rail;
    }
    shares[first] = bytes;
    if (bytes < STRIPE_BYTES_MIN)
        return;

    const double finish = common_finish(estimators, speeds, count, (double)bytes);
    for (uint32_t rail = 0; rail < count; rail++) {
        const double fair = finish * speeds[rail] - (double)estimators[rail]->backlog;
        /* An idle rail always gets a little, or it could never show that it has become faster. */
        if (rail == first || (fair < MEASURED_BYTES_MIN && estimators[rail]->backlog))
            continue;
        shares[rail] = MIN(fair > MEASURED_BYTES_MIN ? (size_t)fair : MEASURED_BYTES_MIN, shares[first]);
        shares[first] -= shares[rail];
    }
}

/* A link's first bytes may pass in a burst and inflate the estimate. So a link adds no more to the limit
 * than it has delivered so far. */
size_t estimators_allow(const struct estimator *const *estimators, uint32_t count, size_t bytes)
{
    uint64_t most = BACKLOG_MIN, backlog = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        const uint64_t due = (uint64_t)(estimator_bandwidth(estimators[rail]) * BACKLOG_TIME / SECOND);
        most += MIN(due, estimators[rail]->sent - estimators[rail]->backlog);
        backlog += estimators[rail]->backlog;
    }
    return backlog < most ? MIN(bytes, most / 2) : 0;
}
