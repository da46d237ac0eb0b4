/* Fits the values of [tuning]. Predictions come from the daemon, so the model's formulas are not
 * duplicated here. */
#include "client/ctl/tune/fit.h"

#include <math.h>

#include "client/ctl/tune/contest.h"

#define PROBES_MAX 128
#define ROUNDS 3
#define PROBED_BYTES_MAX (4 * MIB)
#define RADIX_WIDE 8
/* On two nodes, latency and overhead cannot be told apart. A small regularization term keeps them near
 * this ratio. */
#define USUAL_RATIO 4
#define REGULARIZATION 0.02

/* A measured call. Every setting is fixed, so that the prediction is for the same call under any tuning. */
struct probe {
    struct trial trial;
    double seconds;
};

struct probes {
    struct probe each[PROBES_MAX];
    size_t count;
};

/* Rounds to two significant digits. */
static uint64_t rounded(double value)
{
    const double unit = pow(10, floor(log10(value)) - 1);
    return (uint64_t)llround(round(value / unit) * unit);
}

/* Rounds in bits per second, the usual unit for networks. */
static uint64_t rounded_rate(double bytes_per_second)
{
    return rounded(8 * bytes_per_second) / 8;
}

/* A call on one node is one copy by its daemon. */
static void measure_memory(struct session *session)
{
    const struct trial trial = {COLLECTIVE_ALLREDUCE, PROBED_BYTES_MAX, .alone = true};
    double seconds[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++)
        seconds[round] = session_measure(session, &trial);
    session->tuning.memory_bandwidth = rounded((double)trial.size / median(seconds, ROUNDS));
}

static void add_probe(struct probes *probes, struct trial trial)
{
    if (probes->count < PROBES_MAX)
        probes->each[probes->count++].trial = trial;
}

/* The agreement is measured with both a small and a large radix, which best separates latency from
 * overhead. */
static void add_probes(struct session *session, struct probes *probes, enum collective collective,
                       uint64_t size)
{
    struct trial trial = {collective, size, .alone = false};
    const Pb__Prediction *prediction = session_prediction(session, &trial);

    for (size_t i = 0; i < prediction->n_candidates; i++) {
        const Pb__Plan *plan = prediction->candidates[i];
        if (*plan->note)
            continue;
        trial.setting = (struct setting){session_algorithm(session, collective, plan->algorithm),
                                         plan->radix,
                                         plan->window,
                                         (uint32_t)plan->segment_bytes,
                                         plan->depth,
                                         UINT64_MAX};
        trial.agreement_radix = plan->segments ? prediction->agreement_radix : 2;
        add_probe(probes, trial);
        if (!plan->segments && session->nodes > 2) {
            trial.agreement_radix = MIN(session->nodes, RADIX_WIDE);
            add_probe(probes, trial);
        }
    }
}

static void measure_size(struct session *session, struct probes *probes, uint64_t size)
{
    const size_t first = probes->count;
    double seconds[PROBES_MAX][ROUNDS];

    add_probes(session, probes, COLLECTIVE_ALLREDUCE, size);
    add_probes(session, probes, COLLECTIVE_ALLGATHER, size);
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = first; i < probes->count; i++)
            seconds[i][round] = session_measure(session, &probes->each[i].trial);
    for (size_t i = first; i < probes->count; i++)
        probes->each[i].seconds = median(seconds[i], ROUNDS);
}

bool fit_measures_bandwidth(const struct session *session)
{
    return session->size_max >= BANDWIDTH_BOUND_BYTES;
}

/* Sizes grow by 16, or by 4 if that is all there is time for. Once time is up, they skip to one that shows
 * bandwidth. Returns the last. */
static uint64_t measure_probes(struct session *session, struct probes *probes)
{
    const int64_t deadline = session->started + (session->deadline - session->started) / 3;
    const uint64_t limit = MIN(session->size_max, PROBED_BYTES_MAX);

    for (uint64_t size = session->size_min;;) {
        session->next_cost = 0;
        measure_size(session, probes, size);

        const double left = (double)(deadline - clock_now());
        const bool first = size == session->size_min;
        if (4 * size <= limit && (first || session->next_cost <= left))
            size *= 16 * size <= limit && (first || 4 * session->next_cost < left) ? 16 : 4;
        else if (size < BANDWIDTH_BOUND_BYTES && fit_measures_bandwidth(session))
            size = BANDWIDTH_BOUND_BYTES;
        else
            return size;
    }
}

/* The sum of the squared logarithms of prediction over measurement. */
static double misfit(struct session *session, const struct probes *probes)
{
    double sum = 0;
    for (const struct probe *probe = probes->each; probe < probes->each + probes->count; probe++)
        sum += pow(log(session_prediction(session, &probe->trial)->choice->seconds / probe->seconds), 2);
    return sum;
}

static double penalty(struct session *session, const struct probes *probes)
{
    const double ratio = (double)session->tuning.latency / (double)session->tuning.overhead;
    return misfit(session, probes) + REGULARIZATION * pow(log(ratio / USUAL_RATIO), 2);
}

static uint64_t scaled(uint64_t value, double factor, double low, double high)
{
    return (uint64_t)fmin(fmax((double)value * factor, low), high);
}

/* Search directions, as exponents of the step. The last trades latency for overhead, since the error
 * changes little along that line. */
static const struct direction {
    int latency, overhead, bandwidth;
} directions[] = {{0, 0, 1}, {1, 1, 0}, {1, 0, 0}, {0, 1, 0}, {1, -1, 0}};

static void move(Pb__Tuning *tuning, const struct direction *direction, double step)
{
    tuning->latency = scaled(tuning->latency, pow(step, direction->latency), 100, SECOND);
    tuning->overhead = scaled(tuning->overhead, pow(step, direction->overhead), 100, SECOND);
    tuning->bandwidth = scaled(tuning->bandwidth, pow(step, direction->bandwidth), 1e4, 5e11);
}

/* A pattern search: takes any step that helps, and shortens the step when none does. */
static void search(struct session *session, const struct probes *probes)
{
    move(&session->tuning, directions, 1);
    double least = penalty(session, probes), step = 4;

    while (step > 1.02) {
        const double before = least;
        for (size_t i = 0; i < 2 * LENGTH(directions); i++) {
            const Pb__Tuning kept = session->tuning;
            move(&session->tuning, &directions[i / 2], i % 2 ? 1 / step : step);
            const double tried = penalty(session, probes);
            if (tried < least)
                least = tried;
            else
                session->tuning = kept;
        }
        if (least > 0.99 * before)
            step = sqrt(step);
    }
}

static void measure_rendezvous(struct session *session, uint64_t size)
{
    const struct trial eager = {COLLECTIVE_ALLGATHER, size, .setting.rendezvous = UINT64_MAX};
    const struct trial fetched = {COLLECTIVE_ALLGATHER, size, .setting.rendezvous = 1};
    const double gain = compare_trials(session, &eager, &fetched);
    if (gain > 0)
        session->tuning.rendezvous_bandwidth = rounded_rate(gain * (double)session->tuning.bandwidth);
}

double fit_tuning(struct session *session)
{
    Pb__Tuning *tuning = &session->tuning;
    struct probes probes = {0};

    session->stage = "fit";
    tuning->rendezvous_bandwidth = 0;
    measure_memory(session);
    const uint64_t largest = measure_probes(session, &probes);

    search(session, &probes);
    tuning->latency = rounded((double)tuning->latency);
    tuning->overhead = rounded((double)tuning->overhead);
    tuning->bandwidth = rounded_rate((double)tuning->bandwidth);
    if (fit_measures_bandwidth(session)) {
        measure_rendezvous(session, largest);
    } else {
        tuning->bandwidth = session->reserved->tuning->bandwidth;
        tuning->rendezvous_bandwidth = session->reserved->tuning->rendezvous_bandwidth;
    }
    return exp(sqrt(misfit(session, &probes) / (double)probes.count));
}
