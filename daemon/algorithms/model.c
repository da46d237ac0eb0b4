/* The cost model: predicts a call's time from latency, overhead and bandwidth. */
#include "daemon/algorithms/model.h"

#include "daemon/algorithms/cost.h"

/* Larger staging buffers overflow successive cache levels, so each doubling of the memory in flight adds a
 * little time. */
#define CACHED_BYTES MIB
#define SLOWDOWN_PER_DOUBLING 0.03

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* A node can start the next segment after `busy` seconds, and has this segment's result after `alone`. */
struct times {
    double busy, alone;
};

static struct times times_of(const Pb__Tuning *tuning, struct cost cost, uint64_t rendezvous_bytes)
{
    const bool fetched =
        tuning->rendezvous_bandwidth && cost.bytes >= cost.messages * (double)rendezvous_bytes;
    const double bandwidth = (double)(fetched ? tuning->rendezvous_bandwidth : tuning->bandwidth);
    const double own =
        cost.messages * seconds(tuning->overhead) + cost.worked / (double)tuning->memory_bandwidth;
    return (struct times){
        .busy = own + cost.bytes / bandwidth,
        .alone = own + MAX(cost.path, cost.bytes) / bandwidth +
                 cost.rounds * (fetched ? 3 : 1) * seconds(tuning->latency),
    };
}

double model_agreement(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix, double bytes)
{
    return times_of(tuning, piggyback.cost(&(struct cost_params){nodes, radix, 1, bytes}), RENDEZVOUS_NEVER)
        .alone;
}

/* Returns the time to collect from and deliver to the local ranks. */
static double local_seconds(const Pb__Tuning *tuning, double bytes)
{
    return 2 * bytes / (double)tuning->memory_bandwidth;
}

static double count_segments(const struct call_size *sizes, const struct choice *choice)
{
    const uint64_t count = choice->algorithm->build ? howmany(sizes->volume, choice->segment_bytes) : 1;
    return (double)MAX(count, 1);
}

/* Blocks that are too large to pad are sent directly. The total volume limits how many there can be. */
static struct cost padded_cost(const struct call_size *sizes, const struct choice *choice,
                               struct cost_params params)
{
    const double largest = (double)sizes->largest / count_segments(sizes, choice);
    const double padded = MIN(largest, (double)choice->padded_max);
    const struct cost direct = direct_cost(&params);

    params.bytes = padded * params.size;
    struct cost cost = choice->algorithm->cost(&params);
    if (largest > padded) {
        cost.rounds = MAX(cost.rounds, direct.rounds);
        cost.messages += MIN(direct.messages, direct.bytes / largest + 1);
        cost.bytes += direct.bytes;
    }
    return cost;
}

struct cost model_segment(const struct call_size *sizes, const struct choice *choice)
{
    const struct cost_params params = {sizes->nodes, choice->radix, choice->window,
                                       (double)sizes->volume / count_segments(sizes, choice)};
    if (choice->algorithm->build)
        return choice->padded_max ? padded_cost(sizes, choice, params) : choice->algorithm->cost(&params);

    /* Piggybacked blocks are concatenated as in an allgather, whereas vectors keep their size. */
    const struct collective_info *info = &collectives[sizes->collective];
    const struct algorithm *like = info->sides[OUTPUT].per_rank ? &allgather_knomial : &piggyback;
    struct cost cost = like->cost(&(struct cost_params){params.size, params.radix, 1, (double)sizes->total});
    if (!info->reduces)
        cost.worked = (double)sizes->total;
    return cost;
}

double model_call(const Pb__Tuning *tuning, const struct call_size *sizes, const struct choice *choice)
{
    const double segments = count_segments(sizes, choice), bytes = (double)sizes->volume / segments;
    const struct times times = times_of(tuning, model_segment(sizes, choice), choice->rendezvous_bytes);
    const double local = local_seconds(tuning, bytes), first = times.alone + local;
    if (!choice->algorithm->build)
        return first;

    const double in_flight = bytes * MIN(segments, choice->depth);
    const double slowdown =
        1 + SLOWDOWN_PER_DOUBLING * logarithm(howmany((uint64_t)in_flight, CACHED_BYTES), 2);
    return slowdown * (first + (segments - 1) * MAX(times.busy + local, first / choice->depth));
}

uint64_t model_rendezvous(const Pb__Tuning *tuning)
{
    if (tuning->rendezvous_bandwidth <= tuning->bandwidth)
        return RENDEZVOUS_NEVER;

    const double saved = 1 / (double)tuning->bandwidth - 1 / (double)tuning->rendezvous_bandwidth;
    const double bytes = 2 * seconds(tuning->latency + tuning->overhead) / saved;
    return bytes < (double)SEGMENT_BYTES_MAX ? (uint64_t)bytes + 1 : RENDEZVOUS_NEVER;
}

uint64_t model_forwarded(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix)
{
    const double bytes = seconds(tuning->overhead) * (double)tuning->bandwidth / logarithm(nodes, radix);
    return (uint64_t)MIN(bytes, (double)SEGMENT_BYTES_MAX) + 1;
}
