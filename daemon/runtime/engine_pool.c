/* The pool of data threads. */
#include "daemon/runtime/engine_pool.h"

#include "daemon/runtime/placement.h"

int engine_pool_start(struct engine_pool *pool, const struct node_table *node_table,
                      const struct devices *devices, struct rdma_ports *ports, struct event_base *base,
                      const struct engine_owner *owner)
{
    int cpus[WORKERS_MAX];
    const char *device = rdma_port_is_usable(&ports->each[0]) ? ports->each[0].name : devices->each[0].name;
    int r = placement_choose(node_table->config, devices->count ? device : NULL, cpus);

    while (r == 0 && pool->count < node_table->config->workers) {
        const struct engine_place where = {pool->count, cpus[pool->count], devices, ports};
        r = engine_new(node_table, &where, base, owner, &pool->engines[pool->count]);
        pool->count += r == 0;
    }
    return r;
}

void engine_pool_stop(struct engine_pool *pool)
{
    while (pool->count)
        engine_free(pool->engines[--pool->count]);
}

uint32_t engine_pool_least_loaded(const struct engine_pool *pool)
{
    uint32_t least = 0;
    for (uint32_t worker = 1; worker < pool->count; worker++)
        if (pool->loads[worker] < pool->loads[least])
            least = worker;
    return least;
}

void engine_pool_drop_node(const struct engine_pool *pool, uint32_t node)
{
    for (uint32_t worker = 0; worker < pool->count; worker++)
        engine_drop_node(pool->engines[worker], node);
}

void engine_pool_announce_workers(const struct engine_pool *pool, const struct node_table *node_table,
                                  struct peers *peers, uint32_t node)
{
    Pb__Worker *each[WORKERS_MAX];
    Pb__Workers workers = {PB_BASE(workers), .incarnation = node_table->incarnation};
    for (workers.workers = each; workers.n_workers < pool->count; workers.n_workers++)
        each[workers.n_workers] = (Pb__Worker *)engine_worker_message(pool->engines[workers.n_workers]);

    peers_send(peers, node, NOTICE(WORKERS, .workers = &workers));
}

void engine_pool_preconnect(const struct engine_pool *pool, uint32_t node, const Pb__Workers *workers)
{
    for (uint32_t own = 0; own < pool->count; own++)
        for (size_t i = 0; i < MIN(workers->n_workers, WORKERS_MAX); i++)
            engine_preconnect(pool->engines[own], node, workers->incarnation, workers->workers[i]);
}
