/* The pool of data threads. */
#include "daemon/runtime/engine_pool.h"

#include "daemon/runtime/placement.h"

int engine_pool_start(struct engine_pool *engine_pool, const struct node_table *node_table,
                      const struct devices *devices, struct event_base *base,
                      const struct engine_owner *owner)
{
    int cpus[WORKERS_MAX];
    int r = placement_choose(node_table->config, devices->count ? devices->each[0].name : NULL, cpus);

    while (r == 0 && engine_pool->count < node_table->config->workers) {
        const struct engine_place where = {engine_pool->count, cpus[engine_pool->count], devices};
        r = engine_new(node_table, &where, base, owner, &engine_pool->engines[engine_pool->count]);
        engine_pool->count += r == 0;
    }
    return r;
}

void engine_pool_stop(struct engine_pool *engine_pool)
{
    while (engine_pool->count)
        engine_free(engine_pool->engines[--engine_pool->count]);
}

uint32_t engine_pool_least_loaded(const struct engine_pool *engine_pool)
{
    uint32_t least = 0;
    for (uint32_t worker = 1; worker < engine_pool->count; worker++)
        if (engine_pool->loads[worker] < engine_pool->loads[least])
            least = worker;
    return least;
}

void engine_pool_drop_node(const struct engine_pool *engine_pool, uint32_t node)
{
    for (uint32_t worker = 0; worker < engine_pool->count; worker++)
        engine_drop_node(engine_pool->engines[worker], node);
}

void engine_pool_announce_workers(const struct engine_pool *engine_pool, const struct node_table *node_table,
                                  struct peers *peers, uint32_t node)
{
    Pb__Worker *each[WORKERS_MAX];
    Pb__Workers workers = PB__WORKERS__INIT;
    workers.incarnation = node_table->incarnation;
    for (workers.workers = each; workers.n_workers < engine_pool->count; workers.n_workers++)
        each[workers.n_workers] =
            (Pb__Worker *)engine_worker_message(engine_pool->engines[workers.n_workers]);

    peers_send(peers, node, NOTICE(WORKERS, .workers = &workers));
}

void engine_pool_preconnect(const struct engine_pool *engine_pool, uint32_t node, const Pb__Workers *workers)
{
    for (uint32_t own = 0; own < engine_pool->count; own++)
        for (size_t i = 0; i < MIN(workers->n_workers, WORKERS_MAX); i++)
            engine_preconnect(engine_pool->engines[own], node, workers->incarnation, workers->workers[i]);
}
