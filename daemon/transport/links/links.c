/* The endpoint cache: connecting, authenticating and closing links. */
#include "daemon/transport/links/links.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/links/hello.h"
#include "daemon/transport/links/unlisted.h"
#include "daemon/transport/ports/outbound.h"
#include "daemon/util/log.h"
#include "proto/base/clock.h"

struct endpoint {
    endpoint_handle handle; /* NULL if the dial failed at once */
    UT_hash_handle hh;
    struct links *links;
    struct link *link; /* the link that dialled it or is up on it, or NULL */
    enum {
        AWAITING_HELLO,
        AWAITING_PROOF,
        PROVED,
        REFUSED
    } stage;
    int64_t began;
    struct event *deadline;
    const char *failure; /* what to report at the deadline */
    struct hello own_hello, peer_hello;
    struct introduction peer;
};

struct links {
    const struct node_table *node_table;
    struct links_owner owner;
    struct introduction self;
    uint32_t rail;
    struct event_base *base;
    struct worker *worker;
    struct event *wakeup, *sweep;
    struct link *by_key;
    struct endpoint *by_handle;
    int64_t quiet_until; /* rate-limits warnings, since a refused node retries each second */
};

/* Longer than a peer that can be reached takes to answer. */
#define FRESH_TIME (100 * MILLISECOND)

#define UNKNOWN_NAME "it goes by a name that colld.conf here does not list"

/* The messages that the two ends exchange about the link itself. Each is a one-byte header, which no other
 * packet has. */
static const char goodbye = 'g', stay = 's', unlisted = 'u';

static bool packet_is_word(const struct packet *packet)
{
    return packet->header_bytes == 1;
}

static void endpoint_free(struct endpoint *endpoint);
static void endpoint_fail(struct endpoint *endpoint, const char *why);
static struct endpoint *endpoint_new(struct links *links, endpoint_handle handle, const char *failure);
static void endpoint_take(struct endpoint *endpoint, const struct packet *packet);
static void idle_close_enable(struct links *links);
static void idle_close_sweep(int fd, short what, void *context);
static void idle_close_finish(struct link *link);
static void idle_close_take(struct link *link, const struct packet *packet);

/* Closes the endpoint that is up. Queued sends are kept. */
static void link_take_down(struct link *link)
{
    endpoint_free(TAKE(link->up));
    link->idle_close = false;
    estimator_restart(&link->estimator);
}

static void link_close(struct link *link)
{
    endpoint_free(TAKE(link->dialled));
    link_take_down(link);

    struct send_request *waiting = TAKE(link->waiting), *request, *next;
    DL_FOREACH_SAFE(waiting, request, next)
        request->done(request, false);
}

struct link *link_find(const struct links *links, struct link_key key)
{
    struct link *link;
    HASH_FIND(hh, links->by_key, &key, sizeof(key), link);
    return link;
}

struct link *link_get(struct links *links, struct link_key key)
{
    if (links->owner.any_incarnation)
        key.incarnation = 0;

    struct link *link = link_find(links, key);
    if (!link) {
        link = calloc(1, sizeof(*link));
        if (!link)
            return NULL;
        *link = (struct link){.key = key, .links = links, .rail = links->rail};
        HASH_ADD(hh, links->by_key, key, sizeof(key), link);
        if (!link->hh.tbl) {
            free(link);
            return NULL;
        }
    }
    link->holders++;
    return link;
}

void link_put(struct link *link)
{
    if (--link->holders > 0 || link->dialled || link->up)
        return;
    HASH_DEL(link->links->by_key, link);
    free(link);
}

void link_fail(struct link *link, const char *why)
{
    const struct links_owner *owner = &link->links->owner;

    link->holders++;
    link_close(link);
    link->error = why;
    if (why)
        owner->failed(owner->context, link, why);
    else
        owner->closed(owner->context, link);
    link_put(link);
}

void link_connect(struct link *link)
{
    if (link->up || link->dialled)
        return;

    const char *failure;
    endpoint_handle handle = worker_dial(link->links->worker, &link->address, &failure);
    link->dialled = endpoint_new(link->links, handle, failure);
    if (link->dialled)
        link->dialled->link = link;
    else
        link_fail(link, OUT_OF_MEMORY);
}

void link_connect_afresh(struct link *link)
{
    const struct endpoint *dial = link->dialled;
    if (dial && dial->stage == AWAITING_HELLO && clock_now() - dial->began > FRESH_TIME)
        endpoint_free(TAKE(link->dialled));
    link_connect(link);
}

void link_send(struct link *link, struct send_request *request)
{
    link->used = true;
    if (link->up && !link->idle_close) {
        worker_send(link->links->worker, link->up->handle, request);
        return;
    }
    DL_APPEND(link->waiting, request);
    link_connect(link);
}

void link_fetch(const struct link *link, void *rndv_desc, struct send_request *request)
{
    worker_fetch(link->links->worker, link->up->handle, rndv_desc, request);
}

/* Sends what has been waiting, if it can. */
static void link_flush(struct link *link)
{
    struct send_request *waiting = TAKE(link->waiting), *request, *next;
    DL_FOREACH_SAFE(waiting, request, next)
        link_send(link, request);
}

static void link_establish(struct link *link, struct endpoint *endpoint)
{
    const struct links_owner *owner = &link->links->owner;

    if (link->idle_close)
        idle_close_finish(link);
    if (link->up)
        link_fail(link, "it has given up on the old connection");
    endpoint->link = link;
    if (link->dialled != endpoint)
        endpoint_free(link->dialled);
    link->dialled = NULL;
    link->up = endpoint;
    link->error = NULL;
    evtimer_del(endpoint->deadline);

    link->used = true;
    idle_close_enable(link->links);
    link_flush(link);
    owner->connected(owner->context, link, endpoint->peer.node_table);
}

void link_describe(const struct link *link, char *text, size_t size)
{
    worker_describe(link->up->handle, text, size);
}

/* `node` may be empty. Warnings are rate-limited, and the other lines go to the debug level. */
static void links_log_refusal(struct links *links, const char *node, const char *why)
{
    const bool quiet = clock_now() < links->quiet_until;
    log_line(quiet ? LOG_DEBUG : LOG_WARNING, "refusing node %s: %s", *node ? node : "of unknown name", why);
    if (!quiet)
        links->quiet_until = clock_now() + 10 * SECOND;
}

static bool is_up(const struct endpoint *endpoint)
{
    return endpoint && endpoint->link && endpoint->link->up == endpoint;
}

static void deliver(struct link *link, const struct packet *packet)
{
    link->used = true;
    link->links->owner.received(link->links->owner.context, link, packet);
}

static struct endpoint *find_endpoint(const struct links *links, endpoint_handle handle)
{
    struct endpoint *endpoint;
    HASH_FIND_PTR(links->by_handle, &handle, endpoint);
    return endpoint;
}

static bool filter_packet(void *context, endpoint_handle from, const struct packet *packet)
{
    const struct links *links = context;
    const struct endpoint *endpoint = links->owner.receives_in_callback ? find_endpoint(links, from) : NULL;
    if (!is_up(endpoint) || packet_is_word(packet))
        return false;
    deliver(endpoint->link, packet);
    return true;
}

static void accept_caller(struct links *links, const struct worker_event *caller)
{
    const char *failure;
    endpoint_handle handle = worker_accept(links->worker, caller, &failure);
    if (!handle && strcmp(failure, CONNECTION_CUT) != 0)
        links_log_refusal(links, "", failure);
    else if (handle && !endpoint_new(links, handle, NULL))
        links_log_refusal(links, "", OUT_OF_MEMORY);
}

static const char *explain_failure(const struct endpoint *endpoint, const struct worker_event *event)
{
    if (endpoint->stage == REFUSED)
        return endpoint->failure;
    const bool is_dialling = endpoint->link && endpoint->stage == AWAITING_HELLO;
    return (is_dialling ? outbound_failure(&endpoint->link->address) : NULL) ?: event->failure;
}

/* Only a peer that has proved the key is believed. */
static bool says_unlisted(const struct endpoint *endpoint, const struct packet *packet)
{
    return endpoint->stage == PROVED && packet_is_word(packet) && *(const char *)packet->header == unlisted;
}

static void on_worker_event(struct links *links, const struct worker_event *event)
{
    if (event->kind == WORKER_EVENT_CONN_REQUEST)
        return accept_caller(links, event);

    struct endpoint *endpoint = find_endpoint(links, event->endpoint);
    if (!endpoint)
        return;
    if (event->kind == WORKER_EVENT_FAILURE)
        endpoint_fail(endpoint, explain_failure(endpoint, event));
    else if (says_unlisted(endpoint, &event->packet))
        endpoint_fail(endpoint, "it does not list this node");
    else if (!is_up(endpoint))
        endpoint_take(endpoint, &event->packet);
    else if (packet_is_word(&event->packet))
        idle_close_take(endpoint->link, &event->packet);
    else
        deliver(endpoint->link, &event->packet);
}

bool links_progress(struct links *links)
{
    bool moved = worker_progress(links->worker);
    for (struct worker_event *event; (event = worker_take_event(links->worker)); free(event)) {
        on_worker_event(links, event);
        moved = true;
    }
    return moved;
}

bool links_arm(struct links *links)
{
    return worker_arm(links->worker);
}

void links_drop(struct links *links, uint32_t node)
{
    struct link *link, *next;
    HASH_ITER(hh, links->by_key, link, next)
        if (link->key.node == node)
            link_fail(link, NULL);
}

struct link *links_first(const struct links *links)
{
    return links->by_key;
}

struct worker *links_worker(const struct links *links)
{
    return links->worker;
}

const struct address *links_address(const struct links *links)
{
    return &links->self.address;
}

void links_free(struct links *links)
{
    if (!links)
        return;

    for (struct link *link = links->by_key; link; link = link->hh.next) {
        link->holders++;
        link_close(link);
    }
    while (links->by_handle)
        endpoint_free(links->by_handle);
    if (links->wakeup)
        event_free(links->wakeup);
    if (links->sweep)
        event_free(links->sweep);

    /* Send requests that finish only now may still look at their links. */
    worker_retire(links->worker);
    struct link *link = links->by_key;
    HASH_CLEAR(hh, links->by_key);
    for (struct link *next; link; link = next) {
        next = link->hh.next;
        free(link);
    }
    free(links);
}
DEFINE_CLEANUP(struct links *, links_free)

/* Ending the sleep is all that is needed: the owner's loop calls links_progress. */
static void on_wakeup(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
}

int links_new(const struct node_table *node_table, struct event_base *base,
              const struct listen_config *listen_config, const struct links_owner *owner, struct links **out)
{
    CLEANUP(links_free) struct links *links = calloc(1, sizeof(*links));
    if (!links)
        return -ENOMEM;
    links->node_table = node_table;
    links->owner = *owner;
    links->base = base;
    links->rail = listen_config->rail;
    links->self = (struct introduction){.incarnation = node_table->incarnation,
                                        .worker = listen_config->worker,
                                        .address = listen_config->address};
    memcpy(links->self.node, node_table->self.name, NODE_NAME_BYTES);

    const int r = worker_new(&listen_config->device, &links->self.address, listen_config->last_port,
                             filter_packet, links, &links->worker);
    if (r < 0)
        return r;
    links->wakeup = event_new(base, worker_fd(links->worker), EV_READ | EV_PERSIST, on_wakeup, NULL);
    links->sweep = evtimer_new(base, idle_close_sweep, links);
    if (!links->wakeup || !links->sweep || event_add(links->wakeup, NULL) < 0)
        return -ENOMEM;

    *out = TAKE(links);
    return 0;
}

static void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    if (endpoint->hh.tbl)
        HASH_DEL(endpoint->links->by_handle, endpoint);
    if (endpoint->handle)
        worker_close(endpoint->links->worker, endpoint->handle);
    if (endpoint->deadline)
        event_free(endpoint->deadline);
    free(endpoint);
}

/* After a failed dial, closes that peer's callback requests. The peer would otherwise wait until its
 * deadline. */
static void hang_up_on_callback_requests(const struct link *link)
{
    struct endpoint *callback_request, *next;
    HASH_ITER(hh, link->links->by_handle, callback_request, next)
        if (callback_request->stage == PROVED && !callback_request->link &&
            callback_request->peer.worker == link->key.worker &&
            node_table_find(link->links->node_table, callback_request->peer.node) == link->key.node)
            endpoint_free(callback_request);
}

static void endpoint_fail(struct endpoint *endpoint, const char *why)
{
    if (endpoint->link && endpoint->link->dialled == endpoint)
        hang_up_on_callback_requests(endpoint->link);

    if (endpoint->link && endpoint->link->idle_close)
        idle_close_finish(endpoint->link);
    else if (endpoint->link)
        link_fail(endpoint->link, why);
    else
        endpoint_free(endpoint);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct endpoint *endpoint = context;
    endpoint_fail(endpoint, endpoint->failure);
}

/* Leaves a moment for what this end has sent to arrive, so that the peer can log the same cause. */
static void endpoint_refuse(struct endpoint *endpoint, const char *why)
{
    links_log_refusal(endpoint->links, endpoint->peer.node, why);
    endpoint->stage = REFUSED;
    endpoint->failure = why;
    evtimer_add(endpoint->deadline, &(struct timeval){.tv_usec = 20 * MILLISECOND / MICROSECOND});
}

/* If memory is short, the failure is reported at the endpoint's deadline. */
static void send_copy(struct endpoint *endpoint, const void *bytes, size_t length)
{
    struct send_request *request = send_request_new(length);
    if (!request) {
        endpoint->failure = OUT_OF_MEMORY;
        return;
    }
    memcpy((void *)request->packet.payload, bytes, length);
    worker_send(endpoint->links->worker, endpoint->handle, request);
}

/* If there is no memory, the deadline ends the endpoint. */
static void send_word(const struct endpoint *endpoint, const char *word)
{
    struct send_request *request = send_request_new(0);
    if (!request)
        return;
    request->packet.header = word;
    request->packet.header_bytes = 1;
    worker_send(endpoint->links->worker, endpoint->handle, request);
}

/* Takes `handle`. Without one, the endpoint only reports `failure`, from the event loop. */
static struct endpoint *endpoint_new(struct links *links, endpoint_handle handle, const char *failure)
{
    struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
    if (!endpoint) {
        if (handle)
            worker_close(links->worker, handle);
        return NULL;
    }
    endpoint->handle = handle;
    endpoint->links = links;
    endpoint->began = clock_now();
    endpoint->failure = handle ? NO_ANSWER : failure;
    endpoint->deadline = evtimer_new(links->base, on_deadline, endpoint);
    if (handle)
        HASH_ADD_PTR(links->by_handle, handle, endpoint);

    const struct timeval timeout = clock_timeval(handle ? links->node_table->config->peer_timeout : 0);
    if (!endpoint->deadline || (handle && !endpoint->hh.tbl) ||
        evtimer_add(endpoint->deadline, &timeout) < 0) {
        endpoint_free(endpoint);
        return NULL;
    }
    if (handle) {
        links->self.node_table = links->node_table->version->digest;
        hello_write(&endpoint->own_hello, &links->self);
        send_copy(endpoint, endpoint->own_hello.bytes, endpoint->own_hello.length);
    }
    return endpoint;
}

/* If the link to the same daemon is already up, the request only crossed with this end's dial, and is
 * ignored. */
static void answer_callback_request(struct link *link, const struct endpoint *callback_request)
{
    if (link->up && link->up->peer.incarnation != callback_request->peer.incarnation)
        link_fail(link, "its daemon has been restarted");
    else if (link->idle_close)
        idle_close_finish(link);
    link_connect_afresh(link);
}

/* The peer must have proved the key, because the answer says something about the list of nodes. */
static void refuse_unlisted(struct endpoint *endpoint)
{
    if (!endpoint->link)
        unlisted_note(endpoint->peer.node);
    send_word(endpoint, &unlisted);
    endpoint_refuse(endpoint, UNKNOWN_NAME);
}

/* UCX keeps an endpoint on TCP if it finds no path between the two ports. */
static bool has_missed_rdma(const struct endpoint *endpoint)
{
    char transports[96] = "";
    if (rail_is_rdma(endpoint->links->rail))
        worker_describe(endpoint->handle, transports, sizeof(transports));
    return strstr(transports, "tcp/");
}

static void on_proof(struct endpoint *endpoint, const struct packet *proof)
{
    struct links *links = endpoint->links;
    const uint32_t node = node_table_find(links->node_table, endpoint->peer.node);

    if (!hello_check(&endpoint->peer_hello, &endpoint->own_hello, links->node_table->self.key, proof->payload,
                     proof->payload_bytes))
        return endpoint_refuse(endpoint, WRONG_KEY);
    if (node == NODE_UNKNOWN)
        return refuse_unlisted(endpoint);
    if (node == links->node_table->self.node)
        return endpoint_refuse(endpoint, UNKNOWN_NAME);
    if (has_missed_rdma(endpoint))
        return endpoint_fail(endpoint, "UCX finds no path between the two RDMA ports");

    CLEANUP(link_put)
    struct link *link =
        link_get(links, (struct link_key){node, endpoint->peer.worker, endpoint->peer.incarnation});
    if (!link)
        return endpoint_refuse(endpoint, OUT_OF_MEMORY);
    if (endpoint->link && endpoint->link != link)
        return endpoint_refuse(endpoint, "another daemon answers at its address");

    endpoint->stage = PROVED;
    link->address = endpoint->peer.address;
    const bool dialled_here = endpoint->link, first_here = strcmp(links->self.node, endpoint->peer.node) < 0;
    if (dialled_here == first_here)
        link_establish(link, endpoint);
    else if (first_here)
        answer_callback_request(link, endpoint);
    else
        endpoint->failure = "it does not call back";
}

static void on_hello(struct endpoint *endpoint, const struct packet *hello)
{
    const char *wrong =
        hello_read(&endpoint->peer_hello, hello->payload, hello->payload_bytes, &endpoint->peer);
    if (wrong)
        return endpoint_refuse(endpoint, wrong);

    uint8_t proof[PROOF_BYTES];
    hello_prove(&endpoint->own_hello, &endpoint->peer_hello, endpoint->links->node_table->self.key, proof);
    send_copy(endpoint, proof, sizeof(proof));
    endpoint->stage = AWAITING_PROOF;
}

/* A packet on an endpoint that is not up. */
static void endpoint_take(struct endpoint *endpoint, const struct packet *packet)
{
    if (endpoint->stage == AWAITING_HELLO)
        on_hello(endpoint, packet);
    else if (endpoint->stage == AWAITING_PROOF)
        on_proof(endpoint, packet);
}

static bool is_needed(const struct link *link)
{
    const struct links *links = link->links;
    return links->node_table->config->preconnect || links->owner.needs(links->owner.context, link);
}

static void idle_close_begin(struct link *link)
{
    const struct timeval timeout = clock_timeval(link->links->node_table->config->peer_timeout);
    link->idle_close = true;
    evtimer_add(link->up->deadline, &timeout);
    send_word(link->up, &goodbye);
}

/* Schedules the next sweep for idle links, if they are to be closed at all. */
static void idle_close_enable(struct links *links)
{
    const struct config *config = links->node_table->config;
    const struct timeval interval = clock_timeval(config->idle_timeout);
    if (config->idle_timeout && !config->preconnect && !evtimer_pending(links->sweep, NULL))
        evtimer_add(links->sweep, &interval);
}

static void idle_close_sweep(UNUSED int fd, UNUSED short what, void *context)
{
    struct links *links = context;

    for (struct link *link = links->by_key; link; link = link->hh.next) {
        if (!link->up)
            continue;
        if (!link->used && !link->idle_close && !is_needed(link))
            idle_close_begin(link);
        link->used = is_needed(link);
        idle_close_enable(links);
    }
}

/* Completes an idle close. Dials again if the link has been needed since the close began. */
static void idle_close_finish(struct link *link)
{
    const struct links_owner *owner = &link->links->owner;
    const bool wanted = link->waiting || is_needed(link);

    link->holders++;
    link_take_down(link);
    if (wanted)
        link_connect(link);
    owner->closed(owner->context, link);
    link_put(link);
}

static void idle_close_take(struct link *link, const struct packet *packet)
{
    const char word = *(const char *)packet->header;

    if (word == stay) {
        link->idle_close = false;
        evtimer_del(link->up->deadline);
        link_flush(link);
    } else if (link->idle_close) {
        idle_close_finish(link);
    } else if (is_needed(link)) {
        send_word(link->up, &stay);
    } else {
        idle_close_begin(link);
    }
}
