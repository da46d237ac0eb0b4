/* A data thread's UCP workers, one on each network device. */
#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/links/fair_share.h"
#include "daemon/transport/links/rails_state.h"

#define REPORT_DELAY (200 * MILLISECOND)
/* A link that was only reset is up again sooner. */
#define DEAD_AFTER_BEATS 3

static void report(const struct rail *rail, const struct link *link, bool describe)
{
    const struct rails *rails = rail->rails;
    struct link_report report = {
        .key = link->key,
        .worker = rails->message.index,
        .rail = (uint32_t)(rail - rails->each),
        .up = link->up,
        .failure =
            !link->up && link->down_beats >= DEAD_AFTER_BEATS ? link->error ?: "it does not answer" : NULL,
        .address = link->address,
        .bandwidth = (uint64_t)estimator_bandwidth(&link->estimator),
        .sent = link->estimator.sent,
    };
    if (describe)
        link_describe(link, report.transports, sizeof(report.transports));
    rails->owner.changed(rails->owner.context, &report);
}

static void on_report_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct rails *rails = context;

    rails->carried = false;
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links); link; link = link->hh.next) {
            if (link->up && link->reported != link->estimator.sent)
                report(rail, link, false);
            link->reported = link->estimator.sent;
        }
    }
}

void rails_note_link_down(const struct rail *rail, struct link *link)
{
    if (++link->down_beats >= DEAD_AFTER_BEATS)
        report(rail, link, false);
}

void rails_note_traffic(struct rails *rails)
{
    if (!rails->carried)
        rails->carried =
            evtimer_add(rails->report_due, &(struct timeval){.tv_usec = REPORT_DELAY / MICROSECOND}) == 0;
}

bool rails_send_header(struct link *link, uint8_t kind, uint64_t number)
{
    const struct packet_header header = {.kind = kind, .address = number};
    struct send_request *request = link->up ? send_request_new(sizeof(header)) : NULL;
    if (!request)
        return !link->up;

    request->packet =
        (struct packet){.header = memcpy((void *)request->packet.payload, &header, sizeof(header)),
                        .header_bytes = sizeof(header)};
    link_send(link, request);
    return true;
}

void rails_queue_acks(struct rails *rails, struct link *link)
{
    if (link->owing)
        return;
    link->owing = true;
    link->holders++;
    LL_PREPEND2(rails->owing, link, next_owing);
}

/* If memory is short, a PACKET_ACK is retried later. A PACKET_PROBE_ACK is dropped, because the peer
 * repeats its probe. */
static void send_owed(struct rails *rails)
{
    for (struct link *link; (link = rails->owing); link_put(link)) {
        if (link->estimator.owed && !rails_send_header(link, PACKET_ACK, link->estimator.owed))
            return;
        if (link->probe.ack_owed)
            rails_send_header(link, PACKET_PROBE_ACK, link->probe.ack_owed);
        link->estimator.owed = link->probe.ack_owed = 0;
        link->owing = false;
        rails->owing = link->next_owing;
    }
}

static void take_ack(struct link *link, uint64_t bytes)
{
    estimator_deliver(&link->estimator, bytes, clock_now());
    link->estimator.acked += bytes;
    inflight_ack(&link->inflight, 0, link->estimator.acked);
}

static void on_received(void *rail, struct link *link, const struct packet *packet)
{
    struct rails *rails = ((struct rail *)rail)->rails;
    struct packet_header header;
    if (packet->header_bytes != sizeof(header))
        return;
    memcpy(&header, packet->header, sizeof(header));

    probe_note_packet(rails, link, &header);
    if (header.measured) {
        link->estimator.owed += packet->payload_bytes;
        rails_queue_acks(rails, link);
    }
    if (header.kind == PACKET_ACK)
        take_ack(link, header.address);
    else if (header.kind < PACKET_ACK)
        rails->owner.received(rails->owner.context, link, &header, packet);
}

static void on_connected(void *rail, struct link *link, UNUSED uint64_t node_table)
{
    link->down_beats = 0;
    probe_restart(link);
    report(rail, link, true);
}

static void on_closed(void *rail, struct link *link)
{
    probe_restart(link);
    inflight_drop(&link->inflight);
    report(rail, link, false);
}

static void on_failed(void *rail, struct link *link, const char *why)
{
    const struct rails_owner *owner = &((struct rail *)rail)->rails->owner;
    owner->failed(owner->context, link, why);
    on_closed(rail, link);
}

static bool is_needed(UNUSED void *rail, const struct link *link)
{
    return link->holders > 0;
}

void rails_free(struct rails *rails)
{
    if (!rails)
        return;
    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        for (struct link *link = links_first(rail->links); link; link = link->hh.next)
            inflight_drop(&link->inflight);
        links_free(rail->links);
    }
    transfers_free(rails);
    if (rails->beat)
        event_free(rails->beat);
    if (rails->report_due)
        event_free(rails->report_due);
    free(rails);
}
DEFINE_CLEANUP(struct rails *, rails_free)

static int add_rail(struct rails *rails, const struct node_table *node_table, const struct device *device,
                    struct event_base *base)
{
    struct rail *rail = &rails->each[rails->count];
    const struct links_owner owner = {
        .receives_in_callback = true,
        .context = rail,
        .received = on_received,
        .connected = on_connected,
        .failed = on_failed,
        .closed = on_closed,
        .needs = is_needed,
    };
    struct listen_config listen_config = {rails->message.index, device->ucx_names, device->address,
                                          node_table->config->data_port_high};
    listen_config.address.port = node_table->config->data_port_low;

    rail->rails = rails;
    const int r = links_new(node_table, base, &listen_config, &owner, &rail->links);
    if (r < 0)
        return r;
    rail->message = address_to_message(links_address(rail->links));
    rails->addresses[rails->count++] = &rail->message;
    rails->message.n_rails = rails->count;
    return 0;
}

int rails_new(const struct node_table *node_table, const struct devices *devices, uint32_t worker,
              struct event_base *base, const struct rails_owner *owner, struct rails **out)
{
    CLEANUP(rails_free) struct rails *rails = malloc(sizeof(*rails));
    if (!rails)
        return -ENOMEM;
    *rails = (struct rails){
        .owner = *owner,
        .message = PB__WORKER__INIT,
        .beat = evtimer_new(base, probe_beat, rails),
        .timing = beat_timing_of(node_table->config),
        .report_due = evtimer_new(base, on_report_due, rails),
    };
    rails->message.index = worker;
    rails->message.rails = rails->addresses;

    int r = rails->beat && rails->report_due ? 0 : -ENOMEM;
    while (r == 0 && rails->count < devices->count)
        r = add_rail(rails, node_table, &devices->each[rails->count], base);
    if (r == 0)
        *out = TAKE(rails);
    return r;
}

const Pb__Worker *rails_message(const struct rails *rails)
{
    return &rails->message;
}

bool rails_progress(struct rails *rails)
{
    bool moved = false;
    for (uint32_t rail = 0; rail < rails->count; rail++)
        moved |= links_progress(rails->each[rail].links);
    send_owed(rails);
    if (rails->waiting)
        transfers_resume(rails);
    return moved;
}

bool rails_arm(struct rails *rails)
{
    for (uint32_t rail = 0; rail < rails->count; rail++)
        if (!links_arm(rails->each[rail].links))
            return false;
    return !rails->owing;
}

void rails_drop(struct rails *rails, uint32_t node)
{
    for (uint32_t rail = 0; rail < rails->count; rail++)
        links_drop(rails->each[rail].links, node);
}

int rails_register(struct rails *rails, void *memory, size_t bytes, struct registered *registered)
{
    int r = 0;
    for (uint32_t rail = 0; rail < rails->count && r == 0; rail++)
        r = worker_register(links_worker(rails->each[rail].links), memory, bytes, &registered->on[rail]);
    return r;
}

void rails_unregister(struct rails *rails, struct registered *registered)
{
    for (uint32_t rail = 0; rail < rails->count; rail++)
        worker_unregister(links_worker(rails->each[rail].links), &registered->on[rail]);
}

uint32_t rails_rail_of(const struct rails *rails, const struct link *link)
{
    uint32_t rail = 0;
    while (rails->each[rail].links != link->links)
        rail++;
    return rail;
}
