/* The configured nodes and this daemon's place among them. Any thread may read it.
 *
 * A node keeps its index for the life of the daemon, even when a reload has taken it off the list, since
 * running groups may still have ranks there. */
#pragma once

#include <stdatomic.h>

#include "daemon/config/identity.h"

#define NODE_UNKNOWN UINT32_MAX

/* What one reading of colld.conf has made of it. It never changes, and lasts as long as the node table. */
struct node_table_version {
    struct node_table_version *previous;
    struct config *owned; /* NULL in the first */
    uint64_t digest; /* of the listed names, in any order */
    uint32_t count;
    struct node_entry {
        const struct node *node;
        bool listed;
    } * nodes, **by_name;
};

struct node_table {
    const struct config *_Atomic config;
    struct node_table_version *_Atomic node_table_version;
    struct identity self;
    uint64_t incarnation;
    uint32_t capacity; /* that the count never exceeds, for arrays by node */
};

/* Borrows `config`. Logs a failure. */
int node_table_open(struct node_table *node_table, const struct config *config, const char *name);
void node_table_close(struct node_table *node_table);

/* For the main thread. Takes `*config` on success. -ENOSPC if its nodes do not fit. */
int node_table_update(struct node_table *node_table, struct config **config);

static inline bool node_table_is_cluster(const struct node_table *node_table)
{
    return node_table->config->node_count > 0;
}

/* Without a cluster there is one node, this one. */
static inline uint32_t node_table_count(const struct node_table *node_table)
{
    return MAX(node_table->node_table_version->count, 1);
}

static inline uint32_t node_table_listed_count(const struct node_table *node_table)
{
    return MAX(node_table->config->node_count, 1);
}

/* Accepts NODE_UNKNOWN. */
static inline bool node_table_lists(const struct node_table *node_table, uint32_t node)
{
    return node == node_table->self.node ||
           (node != NODE_UNKNOWN && node_table->node_table_version->nodes[node].listed);
}

/* Only in a cluster. */
static inline const struct node *node_table_get(const struct node_table *node_table, uint32_t node)
{
    return node_table->node_table_version->nodes[node].node;
}

static inline const char *node_table_name(const struct node_table *node_table, uint32_t node)
{
    return node == node_table->self.node ? node_table->self.name : node_table_get(node_table, node)->name;
}

/* A node's index, or NODE_UNKNOWN. Indices are this daemon's own; peers speak in names. */
uint32_t node_table_find(const struct node_table *node_table, const char *name);
