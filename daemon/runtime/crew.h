/* The daemon's data threads, as the main thread sees them. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/transport/control/peers.h"
#include "proto/socket/channel.h"

struct crew {
    uint32_t count;
    struct engine *engines[WORKERS_MAX];
    uint32_t loads[WORKERS_MAX]; /* groups, formed or forming */
};

/* Logs a failure. crew_stop accepts zeros, and a crew that has half started. */
int crew_start(struct crew *crew, const struct roll *roll, const struct devices *devices,
               struct event_base *base, const struct engine_owner *owner);
void crew_stop(struct crew *crew);

/* A group that was taken over from a daemon with more workers keeps its number, as do its doorbells. */
static inline struct engine *crew_engine(const struct crew *crew, uint32_t worker)
{
    return crew->engines[worker % crew->count];
}

uint32_t crew_least_loaded(const struct crew *crew);
void crew_drop_node(const struct crew *crew, uint32_t node);

/* To preconnect, a node tells each peer where its workers listen, and the peer's workers dial them all. */
void crew_introduce(const struct crew *crew, const struct roll *roll, struct peers *peers, uint32_t node);
void crew_preconnect(const struct crew *crew, uint32_t node, const Pb__Workers *workers);
