/* Where this node's ranks wait for their group to form. A lobby offers them to the group's home: the
 * answering node that scores highest for the name. It does so again whenever anything changes, and each
 * second, so nodes whose views differ for a while still end up at the same home. */
#pragma once

#include <uthash.h>

#include "daemon/clients/client.h"
#include "daemon/group/name.h"

struct group;

struct joiner {
    struct joiner *prev, *next; /* in the lobby, oldest first */
    struct joiner *client_prev, *client_next;
    struct lobby *lobby;
    struct client *client;
    uint32_t request_id;
    uint64_t parent; /* the generation that is being split, or 0 */
    int64_t deadline;
    struct event *timer;
    Pb__Joiner message;
};

struct lobby {
    struct group_name name;
    UT_hash_handle hh;
    struct daemon *daemon;
    struct joiner *joiners;
    uint32_t joiner_count;
    uint32_t worker; /* that is to run the group here */
    uint32_t home; /* that has the last offer, or ROLL_UNKNOWN */
    struct event *timer;
    int64_t opened, next_probe;
};

/* The join has been checked. Unless this fails, the client gets its reply later. `parent` may be NULL. */
int lobby_enter(struct client *client, uint32_t request_id, const Pb__Join *join, const struct group *parent);

struct joiner *joiner_find(const struct daemon *daemon, const struct group_name *name, uint64_t ticket);
/* Sends no reply. */
void joiner_free(struct joiner *joiner);

/* Has a node's lobby fail one of its joins. */
void lobby_send_refusal(const struct daemon *daemon, uint32_t node, const struct group_name *name,
                        uint64_t ticket, Pb__Status status, const char *why);
void lobby_take_refusal(struct daemon *daemon, const Pb__Refusal *refusal);

/* Fails the joins that split a group which has broken. */
void lobbies_lose_parent(const struct group *parent);
/* Homes may move: `lost_node` has been lost or, if that is ROLL_UNKNOWN, some node has been found. */
void lobbies_reconsider(struct daemon *daemon, uint32_t lost_node);
void lobbies_free(struct daemon *daemon);
