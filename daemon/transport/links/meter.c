/* Bandwidth estimation, and striping over rails. */
#include "daemon/transport/links/meter.h"

#include "daemon/config/config.h"
#include "proto/base/clock.h"

/* The time constant of the moving average, in time with a backlog. */
#define DECAY_TIME (100.0 * MILLISECOND)
#define BACKLOG_TIME (50.0 * MILLISECOND)
#define BACKLOG_MIN (256 * KIB)

void meter_send(struct meter *meter, size_t bytes, int64_t now)
{
    if (!meter->backlog)
        meter->busy_since = now;
    meter->backlog += bytes;
}

void meter_deliver(struct meter *meter, size_t bytes, int64_t now)
{
    if (!meter->backlog)
        return;

    const double took = (double)(now - meter->busy_since) + 1, kept = DECAY_TIME / (DECAY_TIME + took);
    meter->bytes = meter->bytes * kept + (double)bytes;
    meter->nanoseconds = meter->nanoseconds * kept + took;
    meter->backlog -= MIN(bytes, meter->backlog);
    meter->busy_since = now;
}

void meter_restart(struct meter *meter)
{
    meter->backlog = 0;
    meter->receipted = meter->asked;
}

double meter_bandwidth(const struct meter *meter)
{
    return meter->nanoseconds > 0 ? meter->bytes / meter->nanoseconds * SECOND : 0;
}

/* A rail that has not been measured counts as the slowest that has. */
static void find_speeds(const struct meter *const *meters, uint32_t count, double *speeds)
{
    double slowest = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        speeds[rail] = meter_bandwidth(meters[rail]);
        if (speeds[rail] > 0 && (slowest == 0 || speeds[rail] < slowest))
            slowest = speeds[rail];
    }
    for (uint32_t rail = 0; rail < count; rail++)
        if (speeds[rail] == 0)
            speeds[rail] = slowest > 0 ? slowest : 1;
}

/* Water-filling: returns the time at which the rails finish together, if `bytes` is spread over those
 * whose backlog ends before then. */
static double common_finish(const struct meter *const *meters, const double *speeds, uint32_t count,
                            double bytes)
{
    double finish = (bytes + (double)meters[0]->backlog) / speeds[0];

    for (uint32_t pass = 0; pass < count; pass++) {
        double load = bytes, speed = 0;
        for (uint32_t rail = 0; rail < count; rail++) {
            if ((double)meters[rail]->backlog < finish * speeds[rail]) {
                load += (double)meters[rail]->backlog;
                speed += speeds[rail];
            }
        }
        finish = load / speed;
    }
    return finish;
}

void meters_stripe(const struct meter *const *meters, uint32_t count, size_t bytes, size_t *shares)
{
    double speeds[RAILS_MAX] = {0};
    find_speeds(meters, count, speeds);

    /* Find the rail that would finish first. For a very small transfer, only the backlog counts. */
    const double weight = bytes < METERED_BYTES_MIN ? 0 : (double)bytes;
    uint32_t first = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        shares[rail] = 0;
        if (((double)meters[rail]->backlog + weight) / speeds[rail] <
            ((double)meters[first]->backlog + weight) / speeds[first])
            first = rail;
    }
    shares[first] = bytes;
    if (bytes < STRIPE_BYTES_MIN)
        return;

    const double finish = common_finish(meters, speeds, count, (double)bytes);
    for (uint32_t rail = 0; rail < count; rail++) {
        const double fair = finish * speeds[rail] - (double)meters[rail]->backlog;
        /* An idle rail always gets a little, or it could never show that it has become faster. */
        if (rail == first || (fair < METERED_BYTES_MIN && meters[rail]->backlog))
            continue;
        shares[rail] = MIN(fair > METERED_BYTES_MIN ? (size_t)fair : METERED_BYTES_MIN, shares[first]);
        shares[first] -= shares[rail];
    }
}

/* A link's first bytes may pass in a burst and inflate the estimate. So a link adds no more to the limit
 * than it has delivered so far. */
size_t meters_allow(const struct meter *const *meters, uint32_t count, size_t bytes)
{
    uint64_t most = BACKLOG_MIN, backlog = 0;
    for (uint32_t rail = 0; rail < count; rail++) {
        const uint64_t due = (uint64_t)(meter_bandwidth(meters[rail]) * BACKLOG_TIME / SECOND);
        most += MIN(due, meters[rail]->sent - meters[rail]->backlog);
        backlog += meters[rail]->backlog;
    }
    return backlog < most ? MIN(bytes, most / 2) : 0;
}
