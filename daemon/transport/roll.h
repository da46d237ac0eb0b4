/* The configured nodes and this daemon's place among them. It never changes, so any thread may read it. */
#pragma once

#include "daemon/config/identity.h"

#define ROLL_UNKNOWN UINT32_MAX

struct roll {
    const struct config *config;
    struct identity self;
    uint64_t incarnation;
    uint64_t digest; /* of the names, in any order */
    const struct node **by_name;
};

/* Borrows `config`. Logs a failure. */
int roll_open(struct roll *roll, const struct config *config, const char *name);
void roll_close(struct roll *roll);

static inline bool roll_is_cluster(const struct roll *roll)
{
    return roll->config->node_count > 0;
}

/* Without a cluster there is one node, this one. */
static inline uint32_t roll_count(const struct roll *roll)
{
    return MAX(roll->config->node_count, 1);
}

static inline const char *roll_name(const struct roll *roll, uint32_t node)
{
    return node == roll->self.node ? roll->self.name : roll->config->nodes[node].name;
}

/* A node's index, or ROLL_UNKNOWN. Indices are this daemon's own; peers speak in names. */
uint32_t roll_find(const struct roll *roll, const char *name);
