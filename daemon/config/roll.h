/* The configured nodes and this daemon's place among them. Any thread may read it.
 *
 * A node keeps its index for the life of the daemon, even when a reload has taken it off the list, since
 * running groups may still have ranks there. */
#pragma once

#include <stdatomic.h>

#include "daemon/config/identity.h"

#define ROLL_UNKNOWN UINT32_MAX

/* What one reading of colld.conf has made of it. It never changes, and lasts as long as the roll. */
struct edition {
    struct edition *previous;
    struct config *owned; /* NULL in the first */
    uint64_t digest; /* of the listed names, in any order */
    uint32_t count;
    struct enrolled {
        const struct node *node;
        bool listed;
    } * nodes, **by_name;
};

struct roll {
    const struct config *_Atomic config;
    struct edition *_Atomic edition;
    struct identity self;
    uint64_t incarnation;
    uint32_t capacity; /* that the count never exceeds, for arrays by node */
};

/* Borrows `config`. Logs a failure. */
int roll_open(struct roll *roll, const struct config *config, const char *name);
void roll_close(struct roll *roll);

/* For the main thread. Takes `*config` on success. -ENOSPC if its nodes do not fit. */
int roll_revise(struct roll *roll, struct config **config);

static inline bool roll_is_cluster(const struct roll *roll)
{
    return roll->config->node_count > 0;
}

/* Without a cluster there is one node, this one. */
static inline uint32_t roll_count(const struct roll *roll)
{
    return MAX(roll->edition->count, 1);
}

static inline uint32_t roll_listed_count(const struct roll *roll)
{
    return MAX(roll->config->node_count, 1);
}

/* Accepts ROLL_UNKNOWN. */
static inline bool roll_lists(const struct roll *roll, uint32_t node)
{
    return node == roll->self.node || (node != ROLL_UNKNOWN && roll->edition->nodes[node].listed);
}

/* Only in a cluster. */
static inline const struct node *roll_node(const struct roll *roll, uint32_t node)
{
    return roll->edition->nodes[node].node;
}

static inline const char *roll_name(const struct roll *roll, uint32_t node)
{
    return node == roll->self.node ? roll->self.name : roll_node(roll, node)->name;
}

/* A node's index, or ROLL_UNKNOWN. Indices are this daemon's own; peers speak in names. */
uint32_t roll_find(const struct roll *roll, const char *name);

/* The same on every node. */
uint64_t node_name_hash(const char *name);
