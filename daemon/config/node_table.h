/* The table of configured nodes, and which of them this daemon is. Any thread may read it.
 *
 * A reload publishes a new, read-only version of the table. A node keeps its index for the life of the
 * daemon, even if a reload removes it from the list, because running groups may still have ranks there. */
#pragma once

#include "daemon/config/identity.h"

#define NODE_UNKNOWN UINT32_MAX

/* The nodes after one load of colld.conf. A version is immutable, and lives until node_table_close. */
struct node_table_version {
    struct node_table_version *previous;
    struct config *owned; /* NULL in the first version, which borrows its config */
    uint64_t digest; /* a hash of the listed names, independent of their order */
    uint32_t count;
    struct node_entry {
        const struct node *node;
        bool listed; /* false if a reload has removed the node */
    } * nodes, **by_name;
};

struct node_table {
    const struct config *_Atomic config;
    struct node_table_version *_Atomic version;
    struct identity self;
    uint64_t incarnation; /* random; tells this run of the daemon from others */
    uint32_t capacity; /* an upper bound on the node count, for sizing per-node arrays */
};

/* Finds this daemon's identity and builds the first version. `name` is --name, or NULL. Borrows `config`
 * until node_table_close. Returns 0 or -errno, and logs why if the identity cannot be found. */
int node_table_open(struct node_table *table, const struct config *config, const char *name);

/* Frees every version and wipes the cluster key. No other thread may still be reading the table. */
void node_table_close(struct node_table *table);

/* Publishes a new version, and on success takes `*config`. Main thread only. Returns 0, -ENOMEM, or
 * -ENOSPC if the nodes would exceed the capacity. */
int node_table_update(struct node_table *table, struct config **config);

/* Returns true if colld.conf lists any nodes. */
static inline bool node_table_is_cluster(const struct node_table *table)
{
    return table->config->node_count > 0;
}

/* Returns the number of node indexes, including those of removed nodes. Without a cluster it is 1. */
static inline uint32_t node_table_count(const struct node_table *table)
{
    return MAX(table->version->count, 1);
}

/* Returns the number of nodes that colld.conf lists now. Without a cluster it is 1. */
static inline uint32_t node_table_listed_count(const struct node_table *table)
{
    return MAX(table->config->node_count, 1);
}

/* Returns true if `node` is this node or is listed now. Accepts NODE_UNKNOWN. */
static inline bool node_table_lists(const struct node_table *table, uint32_t node)
{
    return node == table->self.node || (node != NODE_UNKNOWN && table->version->nodes[node].listed);
}

/* Returns a node's settings, which live as long as the table. Call it only in a cluster. */
static inline const struct node *node_table_get(const struct node_table *table, uint32_t node)
{
    return table->version->nodes[node].node;
}

/* Returns a node's name, which lives as long as the table. */
static inline const char *node_table_name(const struct node_table *table, uint32_t node)
{
    return node == table->self.node ? table->self.name : node_table_get(table, node)->name;
}

/* Returns a node's index, or NODE_UNKNOWN. Indexes are local to this daemon; peers exchange names. */
uint32_t node_table_find(const struct node_table *table, const char *name);
