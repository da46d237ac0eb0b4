/* The ranks that have come to a coordinator under one name. This keeps the statistics; coordinator.c acts on
 * them. */
#pragma once

#include <uthash.h>

#include "daemon/group/name.h"
#include "peer.pb-c.h"

/* A node's latest offer. */
struct entry {
    uint32_t node;
    UT_hash_handle hh;
    Pb__Notice *notice;
    Pb__Offer *offer; /* in `notice` */
    size_t admitted; /* that many of its joining ranks, which come first, hold their ranks */

    /* An offer may cross with the news that its joining ranks have been dealt with. They are ignored for a
     * while: not for ever, since the news may have been lost with some third node. */
    uint64_t spent_ticket;
    int64_t spent_until;

    uint64_t told_of; /* the ticket of the coordinator's own joining rank that the node last heard of */
};

enum presence {
    PRESENCE_NEVER,
    PRESENCE_HERE,
    PRESENCE_GONE
};

struct join_table {
    struct group_name name;
    UT_hash_handle hh;
    struct entry *entries; /* by node */
    uint32_t size, admitted, gone;
    uint8_t *presence; /* for each rank; NULL until the first */
    struct survivor_query *survivor_query; /* in a shrink, while any are admitted */
    int64_t old_nodes_due; /* when the nodes that the survivor query needs may be asked for again */
};

/* NULL if the node has none. */
struct entry *join_table_entry(const struct join_table *join_table, uint32_t node);

/* Takes `notice` in place of the entry's last, whose joining ranks lose their places. */
void join_table_replace(struct join_table *join_table, struct entry *entry, Pb__Notice *notice);

/* Places the entry's joining rank at `index`, or returns -EEXIST if its rank is taken, -ERANGE if those
 * admitted have another size, or -ENOMEM. Only joining ranks before `index` are moved. */
int join_table_admit(struct join_table *join_table, struct entry *entry, size_t index);
/* Only joining ranks after `index` are moved. */
void join_table_evict(struct join_table *join_table, struct entry *entry, size_t index);

/* Everyone has been dealt with; the next to come start afresh. */
void join_table_clear(struct join_table *join_table, int64_t spent_until);

/* An admitted joining rank with this rank, or any for UINT32_MAX. Sets `entry`. */
const Pb__JoiningRank *join_table_find(const struct join_table *join_table, uint32_t rank,
                                       const struct entry **entry);

/* "rank 2, rank 5 never joined; rank 0 joined but gave up" */
void join_table_describe_missing(const struct join_table *join_table, char *text, size_t size);

/* It borrows from the join table's offers. */
struct formation_buffer {
    Pb__Formation formation;
    Pb__GroupNode *group_nodes;
    uint32_t *ranks, *pids; /* of all nodes, like `tickets` */
    uint64_t *tickets;
};

/* Survivors get their new ranks. Returns 0 or -ENOMEM. */
int formation_buffer_fill(struct formation_buffer *formation_buffer, const struct join_table *join_table);
/* Accepts zeros. */
void formation_buffer_cleanup(struct formation_buffer *formation_buffer);
