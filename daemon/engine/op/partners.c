/* Batches outgoing agreement messages, and queues incoming ones. */
#include "daemon/engine/op/partners.h"

#include <utlist.h>

/* A batch with a deferred message stays this small. The transport then never queues it, so it cannot be
 * cancelled with a later call. The partner's ranks also do not run out of room for their calls. */
#define DEFERRED_BYTES_MAX (MEASURED_BYTES_MIN / 2)

struct received_msg {
    struct received_msg *prev, *next;
    struct agreement_msg msg; /* its payload follows */
};

struct batch {
    struct batch *prev, *next; /* while sending */
    struct partners *partners;
    struct transfer transfer;
    uint64_t first_urgent; /* the first exchange whose message was not deferred, or UINT64_MAX */
    bool due, has_deferred;
    size_t bytes, capacity;
    uint8_t data[];
};

void partner_pop(struct partner *partner)
{
    struct received_msg *oldest = partner->received;
    DL_DELETE(partner->received, oldest);
    free(oldest);
}

void partners_clear(struct partners *partners)
{
    struct batch *sending = TAKE(partners->sending), *batch, *next;
    DL_FOREACH_SAFE(sending, batch, next)
        free(batch);
    for (struct partner *partner = partners->each; partner < partners->each + partners->count; partner++) {
        free(TAKE(partner->open));
        while (partner->received)
            partner_pop(partner);
    }
}

bool partners_have_received(const struct partners *partners, uint64_t exchange)
{
    for (const struct partner *partner = partners->each; partner < partners->each + partners->count;
         partner++)
        if (partner->received && partner->received->prev->msg.exchange >= exchange)
            return true;
    return false;
}

const struct agreement_msg *partner_peek(struct partner *partner, uint64_t exchange)
{
    while (partner->received && partner->received->msg.exchange < exchange)
        partner_pop(partner);
    return partner->received && partner->received->msg.exchange == exchange ? &partner->received->msg : NULL;
}

/* Batches overtake one another only on different rails, so the search starts at the newest message. Returns
 * false if out of memory. */
static bool enqueue(struct partner *partner, const struct agreement_msg *msg, const uint8_t *payload)
{
    struct received_msg *before = partner->received ? partner->received->prev : NULL;
    while (before && before->msg.exchange > msg->exchange)
        before = before == partner->received ? NULL : before->prev;
    if (before && before->msg.exchange == msg->exchange)
        return true;

    struct received_msg *received = malloc(sizeof(*received) + msg->bytes);
    if (!received)
        return false;
    received->msg = *msg;
    memcpy(msg_payload(&received->msg), payload, msg->bytes);
    DL_APPEND_ELEM(partner->received, before, received);
    return true;
}

void partners_receive(struct partners *partners, uint32_t node, const struct packet *packet, uint64_t first,
                      uint64_t end)
{
    struct partner *partner = partners->each;
    while (partner < partners->each + partners->count && partner->node != node)
        partner++;
    if (partner == partners->each + partners->count || !packet->payload)
        return;

    struct agreement_msg msg;
    for (size_t at = 0; at + sizeof(msg) <= packet->payload_bytes; at += msg.bytes) {
        memcpy(&msg, (const uint8_t *)packet->payload + at, sizeof(msg));
        at += sizeof(msg);
        if (msg.bytes > packet->payload_bytes - at || msg.exchange < first || msg.exchange >= end)
            continue;
        if (!enqueue(partner, &msg, (const uint8_t *)packet->payload + at))
            partners->net->halt = HALT_MEMORY;
        if (partner->open && !(msg.flags & MSG_NOBODY_WAITS))
            partner->open->due = true;
    }
}

/* A batch that was lost with its link stays on the list, so that its exchanges never finish. */
static void on_sent(struct transfer *transfer, UNUSED size_t bytes, bool carried)
{
    struct batch *batch = CONTAINER_OF(transfer, struct batch, transfer);
    struct partners *partners = batch->partners;

    if (carried) {
        DL_DELETE(partners->sending, batch);
        free(batch);
    }
    partners->net->on_progress(partners->net);
}

static void send_batch(struct partners *partners, struct partner *partner)
{
    struct group_net *net = partners->net;
    struct batch *batch = TAKE(partner->open);
    const struct packet_header header = {net->generation, .epoch = net->epoch, .sender = (uint16_t)net->self,
                                         .total = (uint32_t)batch->bytes, .kind = PACKET_AGREEMENT};

    batch->partners = partners;
    batch->transfer = (struct transfer){&net->traffic, on_sent};
    DL_APPEND(partners->sending, batch);
    const struct route *route = net_route(net, partner->node);
    if (route && transfer_send(&batch->transfer, net->rails, route, &header,
                               (struct local_buffer){batch->data, batch->bytes, NULL}, PROTOCOL_EAGER) < 0)
        net->halt = HALT_MEMORY;
}

/* Returns the partner's open batch with room for `bytes` more, or NULL if out of memory. */
static struct batch *make_room(struct partners *partners, struct partner *partner, size_t bytes)
{
    const struct batch *open = partner->open;
    if (open && open->bytes + bytes > (open->has_deferred ? DEFERRED_BYTES_MAX : PACKET_BYTES))
        send_batch(partners, partner);

    struct batch *batch = partner->open;
    const size_t used = batch ? batch->bytes : 0;
    if (batch && used + bytes <= batch->capacity)
        return batch;

    const size_t capacity = MAX(2 * used, used + bytes);
    batch = realloc(batch, sizeof(*batch) + capacity);
    if (!batch)
        return NULL;
    if (!used)
        *batch = (struct batch){.first_urgent = UINT64_MAX};
    batch->capacity = capacity;
    return partner->open = batch;
}

/* A deferred message must leave at once when it is flushed, since the group may end right then. */
static bool may_defer(const struct partners *partners, const struct partner *partner, uint64_t exchange)
{
    const struct route *route = &partners->net->peers[partner->node].route;
    const struct received_msg *theirs = partner->received;

    return theirs && theirs->msg.exchange == exchange && theirs->prev->msg.flags & MSG_NOBODY_WAITS &&
           route->count && route_may_use(route, 0);
}

void partners_put(struct partners *partners, struct partner *partner, const struct agreement_msg *msg,
                  const void *payload)
{
    struct batch *batch = make_room(partners, partner, sizeof(*msg) + msg->bytes);
    if (!batch) {
        partners->net->halt = HALT_MEMORY;
        return;
    }

    memcpy(mempcpy(batch->data + batch->bytes, msg, sizeof(*msg)), payload, msg->bytes);
    batch->bytes += sizeof(*msg) + msg->bytes;
    if (batch->bytes <= DEFERRED_BYTES_MAX && may_defer(partners, partner, msg->exchange)) {
        batch->has_deferred = true;
    } else {
        batch->first_urgent = MIN(batch->first_urgent, msg->exchange);
        batch->due = true;
    }
}

void partners_flush(struct partners *partners, bool deferred_too)
{
    for (struct partner *partner = partners->each; partner < partners->each + partners->count; partner++)
        if (partner->open && (partner->open->due || deferred_too))
            send_batch(partners, partner);
}

bool partners_have_sent(const struct partners *partners, uint64_t exchange)
{
    for (const struct batch *batch = partners->sending; batch; batch = batch->next)
        if (batch->first_urgent <= exchange)
            return false;
    for (const struct partner *partner = partners->each; partner < partners->each + partners->count;
         partner++)
        if (partner->open && partner->open->first_urgent <= exchange)
            return false;
    return true;
}
