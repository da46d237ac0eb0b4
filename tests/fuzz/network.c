/* The network, in memory. */
#include "tests/fuzz/network.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "tests/fuzz/input.h"
#include "tests/fuzz/names.h"

#define ENDS_MAX 1024

struct ucp_mem {
    struct ucp_mem *next;
    uintptr_t base;
    size_t bytes;
};

struct sending {
    struct sending *prev, *next;
    endpoint_handle from;
    struct send_request *send_request;
};

struct worker {
    struct worker *next;
    struct address address;
    int fd;
    bool armed;
    packet_filter *filter;
    void *filter_context;

    struct sending *outgoing; /* read only at the next progress, as UCX may */
    struct datagram *incoming;
    struct worker_event *worker_events;
    struct ucp_mem *registered;
};

static struct worker *workers;
static struct ucp_ep ends[ENDS_MAX];
static size_t end_count;
static network_tap *tap = network_deliver;

static void wake(struct worker *worker)
{
    if (worker->armed)
        eventfd_write(worker->fd, 1);
    worker->armed = false;
}

static struct worker_event *record(struct worker *worker, struct worker_event worker_event, size_t bytes)
{
    struct worker_event *kept = malloc(sizeof(*kept) + bytes);
    REQUIRE(kept);
    *kept = worker_event;
    DL_APPEND(worker->worker_events, kept);
    wake(worker);
    return kept;
}

void network_fail(endpoint_handle end)
{
    if (end && end->worker && !end->closed)
        record(end->worker, (struct worker_event){.kind = WORKER_EVENT_FAILURE, end, .failure = "it was cut"},
               0);
}

struct datagram *datagram_new(endpoint_handle to, const struct packet *packet)
{
    struct datagram *datagram = malloc(sizeof(*datagram) + packet->header_bytes + packet->payload_bytes);
    REQUIRE(datagram);
    *datagram = (struct datagram){
        .to = to, .header_bytes = packet->header_bytes, .payload_bytes = packet->payload_bytes};
    if (packet->header_bytes)
        memcpy(datagram->bytes, packet->header, packet->header_bytes);
    if (packet->payload_bytes)
        memcpy(datagram->bytes + packet->header_bytes, packet->payload, packet->payload_bytes);
    return datagram;
}

struct packet datagram_packet(const struct datagram *datagram)
{
    return (struct packet){datagram->bytes, datagram->bytes + datagram->header_bytes, datagram->header_bytes,
                           datagram->payload_bytes, NULL};
}

void network_set_tap(network_tap *new_tap)
{
    tap = new_tap;
}

void network_deliver(struct datagram *datagram)
{
    endpoint_handle to = datagram->to;

    if (!to->worker && !to->hello) {
        to->hello = datagram;
    } else if (!to->worker || to->closed || to->drops_input) {
        free(datagram);
    } else {
        to->received++;
        DL_APPEND(to->worker->incoming, datagram);
        wake(to->worker);
    }
}

static void receive(struct worker *worker, const struct datagram *datagram)
{
    struct packet packet = datagram_packet(datagram);
    if (datagram->offered)
        packet.rndv_desc = (void *)TAKE(packet.payload);
    if (datagram->to->closed || worker->filter(worker->filter_context, datagram->to, &packet) ||
        packet.rndv_desc)
        return;

    const size_t bytes = packet.header_bytes + packet.payload_bytes;
    struct worker_event *worker_event =
        record(worker, (struct worker_event){.kind = WORKER_EVENT_PACKET, datagram->to}, bytes);
    packet.header = memcpy(worker_event->bytes, datagram->bytes, bytes);
    packet.payload = worker_event->bytes + packet.header_bytes;
    worker_event->packet = packet;
}

/* As RDMA does, this refuses what is not registered. */
static bool access_memory(const struct worker *peer, const struct send_request *send_request)
{
    const size_t bytes = send_request->packet.payload_bytes;

    for (const struct ucp_mem *memory = peer ? peer->registered : NULL; memory; memory = memory->next) {
        const uint64_t offset = send_request->remote_address - memory->base;
        if (offset > memory->bytes || bytes > memory->bytes - offset)
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        void *remote = (void *)send_request->remote_address, *local = (void *)send_request->packet.payload;
        const bool put = send_request->send_mode == SEND_MODE_PUT;
        memmove(put ? remote : local, put ? local : remote, bytes);
        return true;
    }
    return false;
}

static bool carry(endpoint_handle from, const struct send_request *send_request)
{
    if (!from->other || from->other->closed)
        return false;
    if (send_request->send_mode >= SEND_MODE_PUT)
        return access_memory(from->other->worker, send_request);

    struct datagram *datagram = datagram_new(from->other, &send_request->packet);
    datagram->offered = send_request->send_mode == SEND_MODE_RENDEZVOUS;
    tap(datagram);
    return true;
}

static void finish(struct worker *worker, struct sending *sending, bool carried)
{
    DL_DELETE(worker->outgoing, sending);
    if (!carried)
        network_fail(sending->from);
    sending->send_request->done(sending->send_request, carried);
    free(sending);
}

bool worker_progress(struct worker *worker)
{
    const bool moved = worker->outgoing || worker->incoming;
    while (worker->outgoing)
        finish(worker, worker->outgoing, carry(worker->outgoing->from, worker->outgoing->send_request));

    struct datagram *all = TAKE(worker->incoming), *datagram, *next;
    DL_FOREACH_SAFE(all, datagram, next) {
        receive(worker, datagram);
        free(datagram);
    }
    return moved;
}

void worker_send(struct worker *worker, endpoint_handle to, struct send_request *send_request)
{
    struct sending *sending = malloc(sizeof(*sending));
    REQUIRE(sending && !to->closed && to->worker == worker);
    *sending = (struct sending){.from = to, .send_request = send_request};
    DL_APPEND(worker->outgoing, sending);
    wake(worker);
}

void worker_fetch(UNUSED struct worker *worker, UNUSED endpoint_handle from, void *rndv_desc,
                  struct send_request *send_request)
{
    memcpy((void *)send_request->packet.payload, rndv_desc, send_request->packet.payload_bytes);
    send_request->done(send_request, true);
}

struct worker_event *worker_take_event(struct worker *worker)
{
    struct worker_event *oldest = worker->worker_events;
    if (oldest)
        DL_DELETE(worker->worker_events, oldest);
    return oldest;
}

bool worker_arm(struct worker *worker)
{
    if (!worker->armed)
        eventfd_read(worker->fd, &(eventfd_t){0});
    worker->armed = !worker->outgoing && !worker->incoming && !worker->worker_events;
    return worker->armed;
}

int worker_fd(const struct worker *worker)
{
    return worker->fd;
}

static struct worker *listener_at(const struct address *address)
{
    struct worker *worker = workers;
    while (worker &&
           (worker->address.port != address->port || strcmp(worker->address.host, address->host) != 0))
        worker = worker->next;
    return worker;
}

endpoint_handle worker_dial(struct worker *worker, const struct address *address, const char **failure)
{
    struct worker *listener = listener_at(address);
    *failure = "there are too many endpoints";
    if (end_count + 2 > ENDS_MAX)
        return NULL;

    endpoint_handle end = &ends[end_count++];
    *end = (struct ucp_ep){worker, .service = worker && worker->address.port <= NODES};
    if (!listener) {
        network_fail(end);
        return end;
    }
    end->other = &ends[end_count++];
    *end->other = (struct ucp_ep){listener, end, .service = address->port <= NODES};
    record(listener, (struct worker_event){.kind = WORKER_EVENT_CONN_REQUEST, end->other}, 0);
    return end;
}

endpoint_handle worker_accept(UNUSED struct worker *worker, const struct worker_event *caller,
                              UNUSED const char **failure)
{
    return caller->endpoint;
}

endpoint_handle network_dial(const struct address *address)
{
    return worker_dial(NULL, address, &(const char *){NULL});
}

endpoint_handle network_choose_end(void)
{
    endpoint_handle open[ENDS_MAX];
    size_t count = 0;
    for (endpoint_handle end = ends; end < ends + end_count; end++)
        if (end->worker && !end->closed)
            open[count++] = end;
    return count ? open[input_below(count)] : NULL;
}

void worker_describe(UNUSED endpoint_handle endpoint, char *text, size_t size)
{
    snprintf(text, size, "memory");
}

void worker_close(struct worker *worker, endpoint_handle endpoint)
{
    REQUIRE(!endpoint->closed);
    endpoint->closed = true;
    network_fail(endpoint->other);

    struct sending *sending, *next_sending;
    DL_FOREACH_SAFE(worker->outgoing, sending, next_sending)
        if (sending->from == endpoint)
            finish(worker, sending, false);

    struct worker_event *worker_event, *next;
    DL_FOREACH_SAFE(worker->worker_events, worker_event, next) {
        if (worker_event->endpoint == endpoint) {
            DL_DELETE(worker->worker_events, worker_event);
            free(worker_event);
        }
    }
}

int worker_register(struct worker *worker, void *memory, size_t bytes, struct registration *registration)
{
    static char key[] = "key";
    struct ucp_mem *handle = malloc(sizeof(*handle));
    REQUIRE(handle);
    *handle = (struct ucp_mem){.base = (uintptr_t)memory, .bytes = bytes};
    LL_PREPEND(worker->registered, handle);
    *registration = (struct registration){handle, key, sizeof(key)};
    return 0;
}

void worker_unregister(struct worker *worker, struct registration *registration)
{
    if (registration->handle)
        LL_DELETE(worker->registered, registration->handle);
    free(TAKE(registration->handle));
}

/* The nodes' own ports are the first, and a data worker gets the lowest free one after them. */
int worker_new(UNUSED const struct worker_device *device, struct address *address, UNUSED uint16_t last_port,
               packet_filter *filter, void *context, struct worker **out)
{
    if (!address->port)
        for (address->port = NODES + 1; listener_at(address);)
            address->port++;

    struct worker *worker = malloc(sizeof(*worker));
    REQUIRE(worker);
    *worker = (struct worker){
        .address = *address, .fd = eventfd(0, EFD_NONBLOCK), .filter = filter, .filter_context = context};
    LL_PREPEND(workers, worker);
    *out = worker;
    return 0;
}

/* As in the daemon, memory may still be unregistered from these. */
static struct worker *retired;

void worker_retire(struct worker *worker)
{
    if (!worker)
        return;

    /* Closes the connections that the worker had not yet accepted. */
    for (endpoint_handle end = ends; end < ends + end_count; end++)
        if (end->worker == worker && !end->closed)
            worker_close(worker, end);
    worker_progress(worker);
    LL_DELETE(workers, worker);
    close(worker->fd);
    LL_PREPEND(retired, worker);
}

void network_reset(void)
{
    for (struct worker *worker; (worker = retired); free(worker)) {
        retired = worker->next;
        while (worker->registered)
            worker_unregister(worker, &(struct registration){.handle = worker->registered});
    }
    REQUIRE(!workers);
    while (end_count)
        free(ends[--end_count].hello);
    tap = network_deliver;
}
