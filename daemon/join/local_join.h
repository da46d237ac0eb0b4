/* A local join holds this node's ranks that wait for one group to form, and offers them to the
 * coordinator.
 *
 * The coordinator is chosen by rendezvous (highest random weight) hashing of the name over the responsive
 * nodes, at a cost of one hash per node. The offer is repeated on every change and once a second. So nodes
 * that disagree for a while about who is reachable still converge on one coordinator.
 *
 * A group that is made from another needs no such choice. Its first node is known, and collects the
 * offers. */
#pragma once

#include <sodium.h>
#include <uthash.h>

#include "daemon/join/joins.h"

/* A client's join or shrink request, after its arguments have been validated. */
struct join_request {
    struct client *client;
    uint32_t request_id;
    struct group_name name;
    uint32_t rank, size, timeout_ms;
    const struct member *parent; /* the same rank, in a group that is being split or shrunk */
    uint32_t first_node; /* the node of rank 0 if a parent group tells, or else NODE_UNKNOWN */
    uint64_t completed; /* in a shrink */
    const Pb__Channel *channel; /* if the group is one; `request_id` is 0 for an invited end */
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
    Pb__Channel channel; /* the message's, if it has one */
};

/* Adds a rank to the local join for its name, or refuses it. The client gets its reply now or later. */
void joining_rank_enter(struct joins *joins, const struct join_request *request);

/* Returns the waiting rank with this ticket, or NULL. */
struct joining_rank *joining_rank_find(const struct joins *joins, const struct group_name *name,
                                       uint64_t ticket);

/* Removes the rank from its join and frees it, without replying to its client. */
void joining_rank_free(struct joining_rank *rank);

/* Frees a rank whose process has gone. In a join, also frees that client's other ranks there and fails the
 * join for everyone else. A shrink continues without it. */
void joining_rank_lose(struct joining_rank *rank);

struct local_join {
    struct group_name name;
    UT_hash_handle hh;
    struct joins *joins;
    struct runtime *runtime;
    struct joining_rank *ranks, *by_ticket;
    uint32_t rank_count;
    struct charge charge;
    uint32_t worker; /* the data thread that will run the group here */
    uint32_t first_node; /* as in the latest request */
    uint32_t coordinator; /* the node that got the last offer, or NODE_UNKNOWN */
    Pb__Notice *coordinator_rank; /* its last OwnRank message, to name its ranks if it dies */
    struct event *timer;
    int64_t opened, offered, next_probe;
    uint8_t scoring_key[crypto_shorthash_KEYBYTES];
    bool stall_logged;
};

/* Returns the local join with this name, or NULL. It may have no ranks. */
struct local_join *local_join_find(const struct joins *joins, const struct group_name *name);

/* Returns true if ranks wait in the join, and it is not a channel's. Users are shown only such joins. */
static inline bool local_join_is_shown(const struct local_join *join)
{
    return join->ranks && !join->ranks->message.channel;
}

/* Sends every waiting rank an error, and frees the ranks. */
void local_join_refuse_all(struct local_join *join, Pb__Status status, const char *why);

/* Answers OldNodesWanted from a shrink's coordinator, with an offer that lists the failed group's nodes. */
void local_join_send_old_nodes(struct joins *joins, uint32_t node, const Pb__Offer *wanted);

/* Fails the waiting joins that the Refusal names. The status PENDING drops them silently, for the clients
 * to repeat to the next daemon. */
void local_join_take_refusal(struct joins *joins, const Pb__Refusal *refusal);

/* Records the coordinator's OwnRank message. May take `*notice`. */
void local_join_take_own_rank(struct joins *joins, uint32_t node, Pb__Notice **notice);

/* Fails the joins that are splitting `parent`, which has failed. */
void local_joins_lose_parent(const struct joins *joins, const struct group *parent);

/* Schedules new offers for the joins that a lost node coordinated. Fails those in which that node had
 * ranks. */
void local_joins_lose_node(struct joins *joins, uint32_t node, const char *why);

/* Schedules a new offer for every join, which chooses its coordinator again. */
void local_joins_reconsider(struct joins *joins);

/* Frees every local join without replying to the clients. */
void local_joins_free(struct joins *joins);
