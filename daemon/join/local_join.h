/* Where this node's ranks wait for their group to form. A local join offers them to the group's coordinator:
 * the answering node that scores highest for the name. It does so again whenever anything changes, and each
 * second, so nodes whose views differ for a while still end up at the same coordinator. */
#pragma once

#include <sodium.h>
#include <uthash.h>

#include "daemon/join/joins.h"

/* A join that has been checked. */
struct join_request {
    struct client *client;
    uint32_t request_id;
    struct group_name name;
    uint32_t rank, size, timeout_ms;
    const struct member *parent; /* the same rank, in a group that is being split or shrunk */
    uint64_t completed; /* in a shrink */
};

struct joining_rank {
    struct joining_rank *prev, *next; /* in the local join, oldest first */
    struct joining_rank *client_prev, *client_next;
    UT_hash_handle hh; /* in the local join, by ticket */
    struct local_join *local_join;
    struct client *client;
    uint32_t request_id;
    uint64_t parent; /* a generation, or 0 */
    uint32_t parent_rank;
    struct charge charge;
    int64_t deadline;
    bool past_half_time;
    struct event *timer;
    Pb__JoiningRank message;
};

/* The client gets its reply, now or later. */
void joining_rank_enter(struct joins *joins, const struct join_request *join_request);

struct joining_rank *joining_rank_find(const struct joins *joins, const struct group_name *name,
                                       uint64_t ticket);

/* Frees it without a reply to its client. */
void joining_rank_free(struct joining_rank *joining_rank);
/* Frees one whose process has gone, and fails the join for the others. */
void joining_rank_lose(struct joining_rank *joining_rank);

struct local_join {
    struct group_name name;
    UT_hash_handle hh;
    struct joins *joins;
    struct runtime *runtime;
    struct joining_rank *joining_ranks, *by_ticket;
    uint32_t joining_rank_count;
    struct charge charge;
    uint32_t worker; /* that is to run the group here */
    uint32_t coordinator; /* that has the last offer, or NODE_UNKNOWN */
    Pb__Notice
        *hosted; /* what the coordinator has said of its own ranks, which nobody else could name if it died */
    struct event *timer;
    int64_t opened, offered, next_probe;
    uint8_t scoring_key[crypto_shorthash_KEYBYTES];
    bool stall_logged;
};

struct local_join *local_join_find(const struct joins *joins, const struct group_name *name);

void local_join_refuse_all(struct local_join *local_join, Pb__Status status, const char *why);

/* For the coordinator of a shrink, which asks for the broken group's nodes. */
void local_join_send_old_nodes(struct joins *joins, uint32_t node, const Pb__Offer *wanted);

void local_join_take_refusal(struct joins *joins, const Pb__Refusal *refusal);
/* May take `*notice`. */
void local_join_take_hosts(struct joins *joins, uint32_t node, Pb__Notice **notice);

/* Fails the joins that split a group which has broken. */
void local_joins_lose_parent(const struct joins *joins, const struct group *parent);
void local_joins_lose_node(struct joins *joins, uint32_t node, const char *why);
/* Coordinators may move, since some node has been found. */
void local_joins_reconsider(struct joins *joins);
void local_joins_free(struct joins *joins);
