/* The cost model: how long a choice will take, from latency, overhead and bandwidth. */
#include "daemon/algorithms/model.h"

#include "daemon/algorithms/cost.h"

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* A node is free for the next segment after `busy`, and has the result of this one after `alone`. */
struct times {
    double busy, alone;
};

static struct times times_of(const Pb__Tuning *tuning, struct cost cost)
{
    const double own =
        cost.messages * seconds(tuning->overhead) + cost.worked / (double)tuning->memory_bandwidth;
    return (struct times){
        .busy = own + cost.bytes / (double)tuning->bandwidth,
        .alone = own + MAX(cost.path, cost.bytes) / (double)tuning->bandwidth +
                 cost.rounds * seconds(tuning->latency),
    };
}

double model_agreement(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix, double bytes)
{
    return times_of(tuning, riding.cost(&(struct load){nodes, radix, 1, bytes})).alone;
}

/* Collecting and delivering. */
static double local_seconds(const Pb__Tuning *tuning, double bytes)
{
    return 2 * bytes / (double)tuning->memory_bandwidth;
}

/* Blocks are joined on the way, where vectors keep their size. */
double model_riding(const Pb__Tuning *tuning, const struct demand *demand, uint32_t radix)
{
    const bool joined = collectives[demand->collective].sides[OUTPUT].per_rank;
    const struct load load = {demand->nodes, radix, 1, (double)demand->total};
    return times_of(tuning, (joined ? &allgather_knomial : &riding)->cost(&load)).alone +
           local_seconds(tuning, (double)demand->volume);
}

/* Blocks that are too large to pad go direct, and there can be only so many of those. */
static struct cost padded_cost(const struct demand *demand, const struct choice *choice, struct load load,
                               double segments)
{
    const double largest = (double)demand->largest / segments,
                 padded = MIN(largest, (double)choice->padded_max);
    const double direct = largest > padded ? load.bytes : 0;

    load.bytes = padded * load.size;
    struct cost cost = choice->algorithm->cost(&load);
    if (direct > 0) {
        cost.messages += MIN(load.size - 1.0, direct / largest + 1);
        cost.bytes += others(&load) * direct;
    }
    return cost;
}

double model_pipeline(const Pb__Tuning *tuning, const struct demand *demand, const struct choice *choice)
{
    const uint64_t count = howmany(demand->volume, choice->segment_bytes);
    const double segments = (double)MAX(count, 1);
    const struct load load = {demand->nodes, choice->radix, choice->window,
                              (double)demand->volume / segments};
    const struct times times =
        times_of(tuning, choice->padded_max ? padded_cost(demand, choice, load, segments)
                                            : choice->algorithm->cost(&load));
    const double local = local_seconds(tuning, load.bytes);

    return times.alone + local +
           (segments - 1) * MAX(times.busy + local, (times.alone + local) / choice->depth);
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
