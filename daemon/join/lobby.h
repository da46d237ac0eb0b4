/* Where this node's ranks wait for their group to form. A lobby offers them to the group's home: the
 * answering node that scores highest for the name. It does so again whenever anything changes, and each
 * second, so nodes whose views differ for a while still end up at the same home. */
#pragma once

#include <sodium.h>
#include <uthash.h>

#include "daemon/join/joins.h"

/* A join that has been checked. */
struct application {
    struct client *client;
    uint32_t request_id;
    struct group_name name;
    uint32_t rank, size, timeout_ms;
    const struct member *parent; /* the same rank, in a group that is being split or shrunk */
    uint64_t completed; /* in a shrink */
};

struct joiner {
    struct joiner *prev, *next; /* in the lobby, oldest first */
    struct joiner *client_prev, *client_next;
    UT_hash_handle hh; /* in the lobby, by ticket */
    struct lobby *lobby;
    struct client *client;
    uint32_t request_id;
    uint64_t parent; /* a generation, or 0 */
    uint32_t parent_rank;
    struct charge charge;
    int64_t deadline;
    bool past_half_time;
    struct event *timer;
    Pb__Joiner message;
};

/* The client gets its reply, now or later. */
void joiner_enter(struct joins *joins, const struct application *application);

struct joiner *joiner_find(const struct joins *joins, const struct group_name *name, uint64_t ticket);

/* Frees it without a reply to its client. */
void joiner_free(struct joiner *joiner);
/* Frees one whose process has gone, and fails the join for the others. */
void joiner_lose(struct joiner *joiner);

struct lobby {
    struct group_name name;
    UT_hash_handle hh;
    struct joins *joins;
    struct runtime *runtime;
    struct joiner *joiners, *by_ticket;
    uint32_t joiner_count;
    struct charge charge;
    uint32_t worker; /* that is to run the group here */
    uint32_t home; /* that has the last offer, or ROLL_UNKNOWN */
    Pb__Notice *hosted; /* what the home has said of its own ranks, which nobody else could name if it died */
    struct event *timer;
    int64_t opened, offered, next_probe;
    uint8_t scoring_key[crypto_shorthash_KEYBYTES];
    bool stall_logged;
};

struct lobby *lobby_find(const struct joins *joins, const struct group_name *name);

void lobby_refuse_all(struct lobby *lobby, Pb__Status status, const char *why);

/* For the home of a shrink, which asks for the broken group's nodes. */
void lobby_offer_circle(struct joins *joins, uint32_t node, const Pb__Offer *wanted);

void lobby_take_refusal(struct joins *joins, const Pb__Refusal *refusal);
/* May take `*notice`. */
void lobby_take_hosts(struct joins *joins, uint32_t node, Pb__Notice **notice);

/* Fails the joins that split a group which has broken. */
void lobbies_lose_parent(const struct joins *joins, const struct group *parent);
void lobbies_lose_node(struct joins *joins, uint32_t node, const char *why);
/* Homes may move, since some node has been found. */
void lobbies_reconsider(struct joins *joins);
void lobbies_free(struct joins *joins);
