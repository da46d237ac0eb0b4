/* The agreement: the exchanges in which a group's nodes compare the signatures of their calls.
 *
 * An exchange is a k-nomial allreduce of one struct agreement_msg, and takes about log_k(nodes) rounds. Its
 * pattern is the same for every call, so it completes even if the nodes were given different calls. A small
 * call's data is piggybacked in the payload, and the call then needs no other exchange.
 *
 * Exchanges are numbered. Every call starts with one. A mismatch search adds a few, a commit adds one, and so
 * does each report of progress in a large call that destroys its inputs.
 * Up to EXCHANGES_MAX are open at once. They finish in order, and their messages travel in batches. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/engine/op/partners.h"
#include "proto/reduce/reduce.h"

/* The caller allocates it, and sets the first four fields. */
struct exchange {
    struct agreement_msg *msg; /* this node's at the start, and the whole group's at the end */
    size_t capacity; /* of the payload, which is the same on every node that agrees */
    /* How payloads are combined if the signatures agree. With no kernel, they are concatenated in node
     * order. */
    struct reduction merging;
    uint32_t result_node; /* the only node that needs the payload, or NODE_NONE for all */

    struct exchange *prev, *next;
    uint32_t round; /* the one that it waits in */
};

/* One round of this node's pattern. It sends to the partners, receives from them, or both. */
struct round {
    uint32_t first, count; /* in `partners.each`, in node order */
    uint32_t own; /* this node's place among them, or NODE_NONE if their message replaces its own */
    bool sends, receives;
};

struct agreement {
    struct partners partners;
    uint32_t radix;
    uint32_t round_count;
    struct round rounds[ROUNDS_MAX + 2];

    struct exchange *open; /* oldest first */
    uint64_t oldest, next; /* the numbers of that exchange, and of the next to start */
    size_t payload_bytes; /* the capacity of all open exchanges */
    bool has_news; /* a packet has arrived since the last agreement_progress */
};

/* Sets up a zeroed `agreement`. Borrows `net`. Returns 0 or -ENOMEM. Call agreement_close in either case. */
int agreement_open(struct agreement *agreement, struct group_net *net, const Pb__Tuning *tuning);
/* Releases everything but the open exchanges. Accepts a zeroed struct. */
void agreement_close(struct agreement *agreement);

/* Drops every message, and numbers exchanges from 0 again. No exchange may be open, and the
 * group's traffic must have ended. */
void agreement_restart(struct agreement *agreement);

/* Returns true if another exchange may start while the open ones run. */
bool agreement_has_room(const struct agreement *agreement);

/* Returns true if a partner has started an exchange that this node has not. */
bool agreement_is_awaited(const struct agreement *agreement);

/* Numbers an exchange and starts it. Borrows it until agreement_remove. Its messages leave in the next
 * agreement_progress. */
void agreement_start(struct agreement *agreement, struct exchange *exchange);

/* Accepts a PACKET_AGREEMENT. Safe in a UCX callback. */
void agreement_receive(struct agreement *agreement, uint32_t node, const struct packet *packet);

/* Advances the open exchanges, and sends the messages that are due. Returns true if an exchange advanced. */
bool agreement_progress(struct agreement *agreement);

/* Returns the oldest open exchange if it has finished, or else NULL. */
struct exchange *agreement_finished(const struct agreement *agreement);

/* Removes the oldest open exchange, whether or not it has finished. */
void agreement_remove(struct agreement *agreement);
