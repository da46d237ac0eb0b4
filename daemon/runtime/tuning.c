/* The tuning that a group gets. */
#include "daemon/runtime/tuning.h"

/* Nanoseconds of the daemon's own work for a message, which UCX's figure leaves out. */
#define DAEMON_OVERHEAD 500

/* An eager message is copied once at each end, and a rendezvous is not. */
static Pb__Tuning tuning_for_lane(const struct config *config, const Pb__Lane *lane)
{
    Pb__Tuning tuning = config->tuning;
    if (!lane || !lane->bandwidth)
        return tuning;

    const double eager = 1 / (1 / (double)lane->bandwidth + 2 / (double)tuning.memory_bandwidth);
    tuning.rdma = true;
    if (config->auto_figures & AUTO_LATENCY)
        tuning.latency = lane->latency;
    if (config->auto_figures & AUTO_OVERHEAD)
        tuning.overhead = lane->overhead + DAEMON_OVERHEAD;
    if (config->auto_figures & AUTO_BANDWIDTH)
        tuning.bandwidth = MAX((uint64_t)eager, 1);
    if (config->auto_figures & AUTO_RENDEZVOUS_BANDWIDTH)
        tuning.rendezvous_bandwidth = lane->bandwidth;
    return tuning;
}

Pb__Tuning tuning_for_nodes(const struct config *config, Pb__GroupNode *const *nodes, size_t count)
{
    Pb__Lane slowest = {PB_BASE(lane), .bandwidth = UINT64_MAX};

    for (size_t i = 0; i < count; i++) {
        const Pb__Lane *lane = nodes[i]->worker ? nodes[i]->worker->lane : NULL;
        if (!lane)
            return config->tuning;
        slowest.latency = MAX(slowest.latency, lane->latency);
        slowest.overhead = MAX(slowest.overhead, lane->overhead);
        slowest.bandwidth = MIN(slowest.bandwidth, lane->bandwidth);
    }
    return tuning_for_lane(config, &slowest);
}

Pb__Tuning tuning_for_own_kind(const struct runtime *runtime)
{
    return tuning_for_lane(runtime->node_table->config,
                           engine_worker_message(runtime->engine_pool.engines[0])->lane);
}
