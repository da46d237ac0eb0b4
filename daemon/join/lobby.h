/* Where this node's ranks wait for their group to form. A lobby offers them to the group's home: the
 * answering node that scores highest for the name. It does so again whenever anything changes, and each
 * second, so nodes whose views differ for a while still end up at the same home. */
#pragma once

#include <sodium.h>
#include <uthash.h>

#include "daemon/join/joiner.h"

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
/* Finds or makes one. An empty lobby lasts until its next offer is due. NULL if out of memory. */
struct lobby *lobby_get(struct joins *joins, const struct group_name *name);

/* Says no if there is no memory. */
bool lobby_add(struct lobby *lobby, struct joiner *joiner);
void lobby_remove(struct lobby *lobby, struct joiner *joiner);
void lobby_refuse_all(struct lobby *lobby, Pb__Status status, const char *why);

/* The first needs a joiner, and says no if the home cannot be told now. The second makes one offer of many
 * changes. */
bool lobby_offer(struct lobby *lobby);
void lobby_offer_soon(struct lobby *lobby);
/* For the home of a shrink, which asks for the broken group's nodes. */
void lobby_offer_circle(struct joins *joins, uint32_t node, const Pb__Offer *wanted);
/* Withdraws the offer from the last one. Accepts ROLL_UNKNOWN. */
void lobby_move_home(struct lobby *lobby, uint32_t home);

void lobby_take_refusal(struct joins *joins, const Pb__Refusal *refusal);
/* May take `*notice`. */
void lobby_take_hosts(struct joins *joins, uint32_t node, Pb__Notice **notice);

/* Fails the joins that split a group which has broken. */
void lobbies_lose_parent(const struct joins *joins, const struct group *parent);
void lobbies_lose_node(struct joins *joins, uint32_t node, const char *why);
/* Homes may move, since some node has been found. */
void lobbies_reconsider(struct joins *joins);
void lobbies_free(struct joins *joins);
