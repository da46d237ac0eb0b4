/* The messages that this node exchanges with its partners in the agreement.
 *
 * Outgoing messages are collected in a batch for each partner, and a batch travels as one packet. Incoming
 * messages are queued by exchange number until their exchange takes them. */
#pragma once

#include "daemon/engine/local/vcoll_totals.h"
#include "daemon/engine/op/group_net.h"
#include "proto/shm/sig_check.h"

/* The first two hold for the group if they hold for any node. */
enum {
    MSG_CONTENDED = 1 << 0, /* several users are competing for the node's network */
    MSG_USES_REGIONS = 1 << 1, /* some member has a buffer in a region */
    MSG_NOBODY_WAITS = 1 << 2, /* the sender is in no hurry for the receiver's message */
};

struct agreement_msg {
    uint64_t exchange;
    struct sig_check sig_check;
    struct vcoll_totals totals;
    /* The time of the earliest post, relative to the end of the previous exchange. All nodes see that end
     * at about the same moment, so their clocks need not be synchronized. */
    int64_t first_post;
    uint32_t flags;
    uint32_t bytes; /* of the payload that follows */
};

static inline uint8_t *msg_payload(const struct agreement_msg *msg)
{
    return (uint8_t *)(msg + 1);
}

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
 * UCX callback. Like the other functions here, it sets net->out_of_memory on failure. */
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
