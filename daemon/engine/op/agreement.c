/* The exchanges by which a group's nodes compare their calls' signatures. */
#include "daemon/engine/op/agreement.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

#include "daemon/algorithms/choice.h"

_Static_assert(sizeof(struct agreement_msg) + PIGGYBACK_BYTES_MAX <= PACKET_BYTES, "a message fits a packet");

static void add_round(struct agreement *agreement, struct round round)
{
    agreement->rounds[agreement->round_count++] = round;
}

/* The rounds of allreduce_knomial, so that a call has the same bits whether or not it is piggybacked. The
 * partners are in the order of knomial_neighbours. */
static void add_rounds(struct agreement *agreement, const struct knomial *knomial)
{
    uint32_t first = knomial->extra != NODE_NONE;

    if (knomial->proxy != NODE_NONE)
        add_round(agreement, (struct round){0, 1, NODE_NONE, .sends = true, .receives = true});
    if (knomial->extra != NODE_NONE)
        add_round(agreement, (struct round){0, 1, 0, .receives = true});
    for (uint32_t i = 0; i < knomial->rounds; first += knomial->subgroups[i++].width - 1)
        add_round(agreement, (struct round){first, knomial->subgroups[i].width - 1,
                                            knomial->subgroups[i].digit, .sends = true, .receives = true});
    if (knomial->extra != NODE_NONE)
        add_round(agreement, (struct round){0, 1, 0, .sends = true});
}

int agreement_open(struct agreement *agreement, struct group_net *net, const Pb__Tuning *tuning)
{
    agreement->radix = agreement_radix(tuning, net->size);
    const struct knomial knomial = knomial_of(net->size, agreement->radix, net->self);
    uint32_t nodes[NEIGHBOURS_MAX];
    const uint32_t count = knomial_neighbours(&knomial, nodes);

    struct partner *each = calloc(count + 1, sizeof(*each));
    if (!each)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        each[i].node = nodes[i];
    agreement->partners = (struct partners){net, each, count, NULL};
    add_rounds(agreement, &knomial);
    return 0;
}

void agreement_close(struct agreement *agreement)
{
    partners_clear(&agreement->partners);
    free(agreement->partners.each);
}

void agreement_restart(struct agreement *agreement)
{
    assert(!agreement->open);
    partners_clear(&agreement->partners);
    agreement->oldest = agreement->next = 0;
}

/* Concatenates the payloads. The exchange's own may be a source, so it is moved into place first. */
static size_t join_payloads(const struct exchange *exchange, const struct agreement_msg *const *sources,
                            uint32_t count)
{
    uint8_t *payload = msg_payload(exchange->msg);
    size_t total = 0, own_at = 0;
    for (uint32_t i = 0; i < count; i++) {
        own_at = sources[i] == exchange->msg ? total : own_at;
        total += sources[i]->bytes;
    }
    if (total > exchange->capacity)
        return 0;

    if (own_at)
        memmove(payload + own_at, payload, exchange->msg->bytes);
    for (size_t i = 0, at = 0; i < count; at += sources[i++]->bytes)
        if (sources[i] != exchange->msg)
            memcpy(payload + at, msg_payload(sources[i]), sources[i]->bytes);
    return total;
}

/* Skips empty payloads. In a bcast or scatter all the rest come from the root, and the kernel copies the
 * first. */
static size_t reduce_payloads(const struct exchange *exchange, const struct agreement_msg *const *sources,
                              uint32_t count)
{
    const void *payloads[RADIX_MAX];
    size_t found = 0;

    for (uint32_t i = 0; i < count; i++)
        if (sources[i]->bytes == exchange->capacity)
            payloads[found++] = msg_payload(sources[i]);
    if (!found)
        return 0;
    reduce(&exchange->merging, msg_payload(exchange->msg), payloads, found,
           exchange->capacity / exchange->merging.in_size);
    return exchange->capacity;
}

/* Payloads are used only if every signature agrees with this node's, for which `merging` was set. */
static void merge_agreement_msgs(const struct exchange *exchange, const struct agreement_msg *const *sources,
                                 uint32_t count)
{
    struct agreement_msg *own = exchange->msg;
    struct agreement_msg merged = {own->exchange, .first_post = NEVER, .flags = own->flags};
    const struct sig_check *verdict = NULL;

    for (uint32_t i = 0; i < count; i++) {
        if (sources[i]->flags & MSG_IS_VERDICT)
            verdict = &sources[i]->sig_check;
        sig_check_merge(&merged.sig_check, &sources[i]->sig_check);
        vcoll_totals_merge(&merged.totals, &sources[i]->totals);
        merged.first_post = MIN(merged.first_post, sources[i]->first_post);
        merged.flags |= sources[i]->flags & MSG_GROUP_FLAGS;
    }
    if (verdict)
        merged.sig_check = *verdict;
    if (sig_check_agreed(&merged.sig_check) && exchange->capacity) {
        const bool reduces = exchange->merging.kernel && count > 1;
        merged.bytes = (uint32_t)(reduces ? reduce_payloads : join_payloads)(exchange, sources, count);
    }
    *own = merged;
}

static void send_round(struct agreement *agreement, const struct exchange *exchange)
{
    const struct round *round = &agreement->rounds[exchange->round];
    const struct group_net *net = agreement->partners.net;
    struct agreement_msg msg = *exchange->msg;

    /* Before its last round, a node needs the answers to pass them on. */
    if (exchange->round + 1 < agreement->round_count)
        msg.flags &= ~MSG_NOBODY_WAITS;
    for (uint32_t i = 0; round->sends && i < round->count; i++) {
        struct partner *partner = &agreement->partners.each[round->first + i];
        const bool wanted =
            exchange->result_node == NODE_NONE ||
            knomial_leads_to(net->size, agreement->radix, net->self, partner->node, exchange->result_node);
        msg.bytes = wanted ? exchange->msg->bytes : 0;
        partners_put(&agreement->partners, partner, &msg, msg_payload(exchange->msg));
    }
}

/* Returns false if a partner's message has not arrived. */
static bool receive_round(const struct agreement *agreement, const struct exchange *exchange)
{
    const struct round *round = &agreement->rounds[exchange->round];
    struct partner *partners = agreement->partners.each + round->first;
    const struct agreement_msg *sources[RADIX_MAX];
    if (!round->receives)
        return true;

    for (uint32_t i = 0; i < round->count; i++)
        if (!(sources[i + (i >= round->own)] = partner_peek(&partners[i], exchange->msg->exchange)))
            return false;
    if (round->own != NODE_NONE)
        sources[round->own] = exchange->msg;

    merge_agreement_msgs(exchange, sources, round->count + (round->own != NODE_NONE));
    for (uint32_t i = 0; i < round->count; i++)
        partner_pop(&partners[i]);
    return true;
}

/* Takes the exchange through the rounds before `end` whose messages have arrived. Returns true if any had. */
static bool advance(struct agreement *agreement, struct exchange *exchange, uint32_t end)
{
    const uint32_t before = exchange->round;
    while (exchange->round < end && receive_round(agreement, exchange))
        if (++exchange->round < agreement->round_count)
            send_round(agreement, exchange);
    return exchange->round > before;
}

bool agreement_is_awaited(const struct agreement *agreement)
{
    return partners_have_received(&agreement->partners, agreement->next);
}

bool agreement_has_room(const struct agreement *agreement)
{
    return agreement->next - agreement->oldest < EXCHANGES_MAX &&
           agreement->payload_bytes <= PIGGYBACK_BYTES_MAX;
}

void agreement_start(struct agreement *agreement, struct exchange *exchange)
{
    const uint32_t end = agreement->open ? agreement->open->prev->round : agreement->round_count;

    assert(agreement->next - agreement->oldest < EXCHANGES_MAX);
    exchange->msg->exchange = agreement->next++;
    exchange->round = 0;
    agreement->payload_bytes += exchange->capacity;
    DL_APPEND(agreement->open, exchange);
    if (agreement->round_count)
        send_round(agreement, exchange);
    advance(agreement, exchange, end);
}

/* A partner cannot finish an exchange that this node has not started, which bounds how far ahead it is. */
void agreement_receive(struct agreement *agreement, uint32_t node, const struct packet *packet)
{
    partners_receive(&agreement->partners, node, packet, agreement->oldest, agreement->next + EXCHANGES_MAX);
    agreement->has_news = true;
}

/* No exchange overtakes an earlier one, so each takes its messages from the front of the queues. */
bool agreement_progress(struct agreement *agreement)
{
    uint32_t end = agreement->has_news ? agreement->round_count : 0;
    bool moved = false;

    agreement->has_news = false;
    for (struct exchange *exchange = agreement->open; exchange && end; exchange = exchange->next) {
        moved |= advance(agreement, exchange, end);
        end = exchange->round;
    }
    if (!agreement->partners.net->halt)
        partners_flush(&agreement->partners, false);
    return moved;
}

struct exchange *agreement_finished(const struct agreement *agreement)
{
    const bool finished = agreement->open && agreement->open->round == agreement->round_count &&
                          !agreement->partners.net->halt &&
                          partners_have_sent(&agreement->partners, agreement->oldest);
    return finished ? agreement->open : NULL;
}

void agreement_remove(struct agreement *agreement)
{
    struct exchange *oldest = agreement->open;
    DL_DELETE(agreement->open, oldest);
    agreement->oldest++;
    agreement->payload_bytes -= oldest->capacity;
}
