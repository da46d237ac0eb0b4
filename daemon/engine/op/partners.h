/* The messages that this node exchanges with its partners in the agreement.
 *
 * Outgoing messages are collected in a batch for each partner, and a batch travels as one packet. Incoming
 * messages are queued by exchange number until their exchange takes them. */
#pragma once

#include "daemon/engine/op/group_net.h"
#include "daemon/engine/redo/agreement_msg.h"

struct partner {
    uint32_t node; /* among the group's */
    struct received_msg *received; /* in ascending order of exchange */
    struct batch *open; /* not sent yet; NULL if empty */
};

/* Zero-initialize it, and set the first three fields. */
struct partners {
    struct group_net *net;
    struct partner *each; /* owned */
    uint32_t count;
    struct batch *sending;
};

/* Drops every message. The group's traffic must have ended. */
void partners_clear(struct partners *partners);

/* Queues the messages of a packet from `node`, if their exchanges are from `first` to before `end`. Safe in a
 * UCX callback. Like the other functions here, it halts the runner on failure. */
void partners_receive(struct partners *partners, uint32_t node, const struct packet *packet, uint64_t first,
                      uint64_t end);

/* Returns true if a message is queued for `exchange` or a later one. */
bool partners_have_received(const struct partners *partners, uint64_t exchange);

/* Returns the partner's message for `exchange`, or NULL if it has not arrived. Drops earlier ones. */
const struct agreement_msg *partner_peek(struct partner *partner, uint64_t exchange);
/* Frees the message that partner_peek returned. */
void partner_pop(struct partner *partner);

/* Adds a copy of a message to the partner's batch. `payload` has `msg->bytes` bytes. If the partner has said
 * that nobody waits for the message, it is deferred until the batch has grown. */
void partners_put(struct partners *partners, struct partner *partner, const struct agreement_msg *msg,
                  const void *payload);

/* Sends the batches that are due, or all of them if `deferred_too`. */
void partners_flush(struct partners *partners, bool deferred_too);

/* Returns true if the transport has taken every message up to `exchange`, apart from deferred ones. */
bool partners_have_sent(const struct partners *partners, uint64_t exchange);
