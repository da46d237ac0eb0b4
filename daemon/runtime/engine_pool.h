/* The daemon's data threads, as the main thread sees them. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/transport/control/peers.h"
#include "proto/socket/channel.h"

struct engine_pool {
    uint32_t count;
    struct engine *engines[WORKERS_MAX];
    uint32_t loads[WORKERS_MAX]; /* groups, formed or forming */
};

/* Logs a failure. engine_pool_stop accepts zeros, and a pool of data threads that has half started. */
int engine_pool_start(struct engine_pool *engine_pool, const struct node_table *node_table,
                      const struct devices *devices, struct event_base *base,
                      const struct engine_owner *owner);
void engine_pool_stop(struct engine_pool *engine_pool);

/* A group that was taken over from a daemon with more workers keeps its number, as do its doorbells. */
static inline struct engine *engine_pool_engine(const struct engine_pool *engine_pool, uint32_t worker)
{
    return engine_pool->engines[worker % engine_pool->count];
}

uint32_t engine_pool_least_loaded(const struct engine_pool *engine_pool);
void engine_pool_drop_node(const struct engine_pool *engine_pool, uint32_t node);

/* To preconnect, a node tells each peer where its workers listen, and the peer's workers dial them all. */
void engine_pool_introduce(const struct engine_pool *engine_pool, const struct node_table *node_table,
                           struct peers *peers, uint32_t node);
void engine_pool_preconnect(const struct engine_pool *engine_pool, uint32_t node, const Pb__Workers *workers);
