/* The coordinator's table of the ranks that have been offered under one name. This module does the
 * bookkeeping, and coordinator.c makes the decisions. A joining rank is admitted while it holds its rank
 * number in the table. */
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
    size_t admitted; /* the first `admitted` ranks of the offer are the admitted ones */

    /* An offer may cross with the Formation or Refusal for its ranks, so tickets up to `spent_ticket` are
     * ignored. That ends at `spent_until`, because the Formation may have been lost with a third node. */
    uint64_t spent_ticket;
    int64_t spent_until;

    uint64_t own_rank_ticket; /* the ticket in the last OwnRank message to this node */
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
    int64_t old_nodes_due; /* the earliest time to ask again for the failed group's nodes */
};

/* Returns the node's entry, or NULL. */
struct entry *join_table_entry(const struct join_table *table, uint32_t node);

/* Evicts the entry's ranks and replaces its offer. Takes `notice`, which may be NULL. */
void join_table_replace(struct join_table *table, struct entry *entry, Pb__Notice *notice);

/* Admits the offer's rank at `index`. May reorder the ranks up to `index`, but none after it. Returns 0,
 * -EEXIST if the rank is taken, -ERANGE if the admitted ranks passed another size, or -ENOMEM. */
int join_table_admit(struct join_table *table, struct entry *entry, size_t index);

/* Evicts the admitted rank at `index`. May reorder the ranks from `index` on, but none before it. */
void join_table_evict(struct join_table *table, struct entry *entry, size_t index);

/* Empties the table after its ranks have been formed into a group or refused. Their tickets are ignored
 * until `spent_until`. */
void join_table_clear(struct join_table *table, int64_t spent_until);

/* Returns the admitted joining rank with this number, or any one for UINT32_MAX, and sets `*entry`.
 * Returns NULL if there is none. */
const Pb__JoiningRank *join_table_find(const struct join_table *table, uint32_t rank,
                                       const struct entry **entry);

/* Writes, for example, "rank 2, rank 5 never joined; rank 0 joined but gave up". */
void join_table_describe_missing(const struct join_table *table, char *text, size_t size);

/* Storage for a Formation that is being built. It borrows from the join table and its offers. */
struct formation_buffer {
    Pb__Formation formation;
    uint32_t *ranks, *pids; /* of all nodes, like `tickets` */
    uint64_t *tickets;
};

/* Builds the Formation of the admitted ranks in a zeroed buffer, except for its tuning. In a shrink,
 * renumbers the survivors. Returns 0 or -ENOMEM; clean up in either case. */
int formation_buffer_fill(struct formation_buffer *buffer, const struct join_table *table);

/* Frees the buffer's arrays. Accepts a zeroed or partly filled buffer. */
void formation_buffer_cleanup(struct formation_buffer *buffer);
