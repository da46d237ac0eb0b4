/* The pool of data threads. Only the main thread uses it. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/transport/control/peers.h"
#include "proto/socket/channel.h"

struct engine_pool {
    uint32_t count;
    struct engine *engines[WORKERS_MAX];
    uint32_t loads[WORKERS_MAX]; /* the number of groups, formed or forming, on each thread */
};

/* Starts the configured number of data threads in a zeroed pool. Logs placement errors. Returns 0 or a
 * negative errno. Call engine_pool_stop even after a failure. */
int engine_pool_start(struct engine_pool *pool, const struct node_table *node_table,
                      const struct devices *devices, struct rdma_ports *ports, struct event_base *base,
                      const struct engine_owner *owner);
/* Stops and frees the threads. Accepts a zeroed or partly started pool. */
void engine_pool_stop(struct engine_pool *pool);

/* Returns the engine for a worker number. The number wraps, because groups and doorbells that were
 * inherited from a daemon with more workers keep their numbers. */
static inline struct engine *engine_pool_engine(const struct engine_pool *pool, uint32_t worker)
{
    return pool->engines[worker % pool->count];
}

/* Returns the number of the worker with the fewest groups. */
uint32_t engine_pool_least_loaded(const struct engine_pool *pool);
/* Closes every engine's links to a lost node. */
void engine_pool_drop_node(const struct engine_pool *pool, uint32_t node);

/* Tells a peer where this node's workers listen, so that it can preconnect. */
void engine_pool_announce_workers(const struct engine_pool *pool, const struct node_table *node_table,
                                  struct peers *peers, uint32_t node);
/* Connects every local worker to every worker that a peer has announced. */
void engine_pool_preconnect(const struct engine_pool *pool, uint32_t node, const Pb__Workers *workers);
