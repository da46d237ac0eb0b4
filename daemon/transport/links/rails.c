/* A data thread's UCP workers, one on each network interface and RDMA port. */
#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/links/fair_share.h"
#include "daemon/transport/links/rails_state.h"
#include "proto/socket/channel.h"

#define REPORT_DELAY (200 * MILLISECOND)
/* A link that was only reset is up again sooner. */
#define DEAD_AFTER_BEATS 3

/* Returns NULL unless the link has stayed down. */
static const char *explain_dead(const struct link *link)
{
    if (link->up || link->down_beats < DEAD_AFTER_BEATS)
        return NULL;
    const char *error = link->error ?: NO_ANSWER;
    return rail_is_rdma(link->rail) && strcmp(error, NO_ANSWER) == 0 ? RDMA_IS_SILENT : error;
}

void rails_report(const struct rails *rails, const struct link *link, bool describe)
{
    struct link_report report = {
        .key = link->key,
        .worker = rails->message.index,
        .rail = link->rail,
        .up = link->up && !link->is_bypassed,
        .peer_lacks_rdma = link->peer_lacks_rdma,
        .failure = explain_dead(link),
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
                rails_report(rails, link, false);
            link->reported = link->estimator.sent;
        }
    }
}

bool rails_note_link_down(const struct rails *rails, struct link *link)
{
    if (++link->down_beats < DEAD_AFTER_BEATS)
        return false;
    rails_report(rails, link, false);
    return true;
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
        if (link->is_bypassed && link->up && link->probe.acked == link->probe.seq) {
            link->is_bypassed = false;
            rails_report(rails, link, true);
        }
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

static void on_received(void *context, struct link *link, const struct packet *packet)
{
    struct rails *rails = context;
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

static void on_connected(void *rails, struct link *link, UNUSED uint64_t node_table)
{
    link->down_beats = 0;
    link->is_bypassed = false;
    probe_restart(link);
    rails_report(rails, link, true);
}

static void on_closed(void *rails, struct link *link)
{
    probe_restart(link);
    inflight_drop(&link->inflight);
    rails_report(rails, link, false);
}

static void on_failed(void *rails, struct link *link, const char *why)
{
    const struct rails_owner *owner = &((struct rails *)rails)->owner;
    owner->failed(owner->context, link, why);
    on_closed(rails, link);
}

static bool is_needed(UNUSED void *rails, const struct link *link)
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

static int add_rail(struct rails *rails, uint32_t number, struct worker_device device, struct address address,
                    struct event_base *base)
{
    const struct config *config = rails->node_table->config;
    struct rail *rail = &rails->each[rails->count];
    const struct links_owner owner = {
        .receives_in_callback = true,
        .context = rails,
        .received = on_received,
        .connected = on_connected,
        .failed = on_failed,
        .closed = on_closed,
        .needs = is_needed,
    };
    struct listen_config listen_config = {rails->message.index, number, device, address,
                                          config->data_port_high};
    listen_config.device.is_for_data = true;
    listen_config.address.port = config->data_port_low;

    rail->number = number;
    const int r = links_new(rails->node_table, base, &listen_config, &owner, &rail->links);
    if (r < 0)
        return r;
    rails->addresses[number] = address_to_message(links_address(rail->links));
    rails->count++;
    return 0;
}

/* The earlier data threads have announced their rails on this port, and keep them. */
static void note_lost_port(const struct rails *rails, struct rdma_port *port)
{
    rdma_port_refuse(port, OUT_OF_MEMORY);
    const size_t length = strlen(port->error);
    if (rails->message.index)
        snprintf(port->error + length, sizeof(port->error) - length, "; only the first %u workers have it",
                 rails->message.index);
}

static void add_rdma_rail(struct rails *rails, uint32_t place, struct rdma_port *port,
                          struct event_base *base)
{
    if (add_rail(rails, DEVICES_MAX + place,
                 (struct worker_device){.interface = port->device.interface, .port = port},
                 port->device.address, base) < 0)
        return note_lost_port(rails, port);

    rails->message.n_rdma_rails = place + 1;
    rails->message.lane = &rails->lane;
    rails->lane.latency = MAX(rails->lane.latency, port->lane.latency);
    rails->lane.overhead = MAX(rails->lane.overhead, port->lane.overhead);
    rails->lane.bandwidth += port->lane.bandwidth;
}

int rails_new(const struct node_table *node_table, const struct devices *devices, struct rdma_ports *ports,
              uint32_t worker, struct event_base *base, const struct rails_owner *owner, struct rails **out)
{
    CLEANUP(rails_free) struct rails *rails = malloc(sizeof(*rails));
    if (!rails)
        return -ENOMEM;
    *rails = (struct rails){
        .owner = *owner,
        .node_table = node_table,
        .message = {PB_BASE(worker), .index = worker, .n_rails = devices->count, .rails = rails->address_list,
                    .rdma_rails = rails->address_list + DEVICES_MAX},
        .lane = PB__LANE__INIT,
        .beat = evtimer_new(base, probe_beat, rails),
        .timing = beat_timing_of(node_table->config),
        .report_due = evtimer_new(base, on_report_due, rails),
    };
    for (uint32_t number = 0; number < RAILS_MAX; number++) {
        pb__address__init(&rails->addresses[number]);
        rails->address_list[number] = &rails->addresses[number];
    }

    int r = rails->beat && rails->report_due ? 0 : -ENOMEM;
    for (uint32_t place = 0; r == 0 && place < devices->count; place++) {
        const struct device *device = &devices->each[place];
        r = add_rail(rails, place, (struct worker_device){.interface = device->interface}, device->address,
                     base);
    }
    for (uint32_t place = 0; r == 0 && place < DEVICES_MAX; place++)
        if (rdma_port_is_usable(&ports->each[place]))
            add_rdma_rail(rails, place, &ports->each[place], base);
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
