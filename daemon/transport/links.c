/* The endpoint hash: one worker's links to its like on other nodes, shared by all jobs. */
#include "daemon/transport/links.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/log.h"
#include "daemon/transport/hello.h"
#include "proto/base/clock.h"

struct endpoint {
    endpoint_handle handle; /* NULL if the dial failed at once */
    UT_hash_handle hh;
    struct links *links;
    struct link *link; /* that dialled it, or that it carries */
    enum {
        AWAITING_HELLO,
        AWAITING_PROOF,
        PROVED,
        REFUSED
    } stage;
    struct event *deadline;
    const char *failure; /* what to report at the deadline */
    struct hello own_hello, peer_hello;
    struct introduction peer;
};

struct links {
    const struct roll *roll;
    struct links_owner owner;
    struct introduction self;
    struct event_base *base;
    struct worker *worker;
    struct event *wakeup;
    struct link *by_key;
    struct endpoint *by_handle;
    int64_t quiet_until; /* a refused node tries again each second */
};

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

static void link_close(struct link *link)
{
    endpoint_free(TAKE(link->dialled));
    endpoint_free(TAKE(link->up));

    struct parcel *waiting = TAKE(link->waiting), *parcel, *next;
    DL_FOREACH_SAFE(waiting, parcel, next)
        parcel->done(parcel, false);
}

struct link *link_get(struct links *links, uint32_t node, uint64_t incarnation)
{
    struct link_key key;
    memset(&key, 0, sizeof(key)); /* it is hashed as bytes */
    key.node = node;
    key.incarnation = links->owner.any_incarnation ? 0 : incarnation;

    struct link *link;
    HASH_FIND(hh, links->by_key, &key, sizeof(key), link);
    if (!link) {
        link = calloc(1, sizeof(*link));
        if (!link)
            return NULL;
        *link = (struct link){.key = key, .links = links};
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
DEFINE_CLEANUP(struct link *, link_put)

/* With NULL for `why`, the owner is not told. */
static void link_fail(struct link *link, const char *why)
{
    const struct links_owner *owner = &link->links->owner;

    link->holders++;
    link_close(link);
    if (why)
        owner->failed(owner->context, link, why);
    link_put(link);
}

static void endpoint_fail(struct endpoint *endpoint, const char *why)
{
    if (endpoint->link)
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
    const bool quiet = clock_now() < endpoint->links->quiet_until;
    log_line(quiet ? LOG_DEBUG : LOG_WARNING, "refusing node %s: %s",
             *endpoint->peer.node ? endpoint->peer.node : "of unknown name", why);
    if (!quiet)
        endpoint->links->quiet_until = clock_now() + 10 * SECOND;

    endpoint->stage = REFUSED;
    endpoint->failure = why;
    evtimer_add(endpoint->deadline, &(struct timeval){.tv_usec = 20 * MILLISECOND / MICROSECOND});
}

/* If there is no memory, the deadline tells of it. */
static void send_copy(const struct endpoint *endpoint, const void *bytes, size_t length)
{
    struct parcel *parcel = parcel_new(length);
    if (!parcel)
        return;
    memcpy((void *)parcel->packet.payload, bytes, length);
    worker_send(endpoint->links->worker, endpoint->handle, parcel);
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
    endpoint->failure = handle ? "it does not answer" : failure;
    endpoint->deadline = evtimer_new(links->base, on_deadline, endpoint);
    if (handle)
        HASH_ADD_PTR(links->by_handle, handle, endpoint);

    const struct timeval patience = clock_timeval(handle ? links->roll->config->peer_timeout : 0);
    if (!endpoint->deadline || (handle && !endpoint->hh.tbl) ||
        evtimer_add(endpoint->deadline, &patience) < 0) {
        endpoint_free(endpoint);
        return NULL;
    }
    if (handle) {
        hello_write(&endpoint->own_hello, &links->self);
        send_copy(endpoint, endpoint->own_hello.bytes, endpoint->own_hello.length);
    }
    return endpoint;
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
        link_fail(link, "this node is out of memory");
}

void link_send(struct link *link, struct parcel *parcel)
{
    if (link->up) {
        worker_send(link->links->worker, link->up->handle, parcel);
        return;
    }
    DL_APPEND(link->waiting, parcel);
    link_connect(link);
}

static void link_establish(struct link *link, struct endpoint *endpoint)
{
    const struct links_owner *owner = &link->links->owner;

    if (link->up)
        link_fail(link, "it has connected anew");
    if (link->dialled != endpoint)
        endpoint_free(link->dialled);
    link->dialled = NULL;
    link->up = endpoint;
    endpoint->link = link;
    evtimer_del(endpoint->deadline);

    struct parcel *waiting = TAKE(link->waiting), *parcel, *next;
    DL_FOREACH_SAFE(waiting, parcel, next)
        link_send(link, parcel);
    if (owner->connected)
        owner->connected(owner->context, link, endpoint->peer.roll == link->links->self.roll);
}

/* A knock from a daemon that this end is connected to has merely crossed with the call back. */
static void answer_knock(struct link *link, const struct endpoint *knock)
{
    if (link->up && link->up->peer.incarnation != knock->peer.incarnation)
        link_fail(link, "its daemon has been restarted");
    link_connect(link);
}

static void on_proof(struct endpoint *endpoint, const struct packet *proof)
{
    struct links *links = endpoint->links;
    const uint32_t node = roll_find(links->roll, endpoint->peer.node);

    if (!hello_check(&endpoint->peer_hello, &endpoint->own_hello, links->roll->self.key, proof->payload,
                     proof->payload_bytes))
        return endpoint_refuse(endpoint, "it has another cluster key");
    if (node == ROLL_UNKNOWN || node == links->roll->self.node)
        return endpoint_refuse(endpoint, "it goes by a name that colld.conf here does not list");

    CLEANUP(link_put) struct link *link = link_get(links, node, endpoint->peer.incarnation);
    if (!link)
        return endpoint_refuse(endpoint, "this node is out of memory");
    if (endpoint->link && endpoint->link != link)
        return endpoint_refuse(endpoint, "another daemon answers at its address");

    endpoint->stage = PROVED;
    link->address = endpoint->peer.address;
    const bool dialled_here = endpoint->link, first_here = strcmp(links->self.node, endpoint->peer.node) < 0;
    if (dialled_here == first_here)
        link_establish(link, endpoint);
    else if (first_here)
        answer_knock(link, endpoint);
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
    hello_prove(&endpoint->own_hello, &endpoint->peer_hello, endpoint->links->roll->self.key, proof);
    send_copy(endpoint, proof, sizeof(proof));
    endpoint->stage = AWAITING_PROOF;
}

static bool deliver(const struct endpoint *endpoint, const struct packet *packet)
{
    if (!endpoint || !endpoint->link || endpoint->link->up != endpoint)
        return false;
    endpoint->links->owner.received(endpoint->links->owner.context, endpoint->link, packet);
    return true;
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
    return links->owner.hurried && deliver(find_endpoint(links, from), packet);
}

static void on_incident(struct links *links, const struct incident *incident)
{
    if (incident->kind == INCIDENT_CALLER) {
        const char *failure;
        endpoint_handle handle = worker_accept(links->worker, incident, &failure);
        if (handle)
            endpoint_new(links, handle, NULL);
        return;
    }

    struct endpoint *endpoint = find_endpoint(links, incident->endpoint);
    if (!endpoint)
        return;
    if (incident->kind == INCIDENT_FAILURE)
        endpoint_fail(endpoint, endpoint->stage == REFUSED ? endpoint->failure : incident->failure);
    else if (endpoint->stage == AWAITING_HELLO)
        on_hello(endpoint, &incident->packet);
    else if (endpoint->stage == AWAITING_PROOF)
        on_proof(endpoint, &incident->packet);
    else
        deliver(endpoint, &incident->packet);
}

bool links_progress(struct links *links)
{
    bool moved = worker_progress(links->worker);
    for (struct incident *incident; (incident = worker_take_incident(links->worker)); free(incident)) {
        on_incident(links, incident);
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

const struct address *links_address(const struct links *links)
{
    return &links->self.address;
}

void links_free(struct links *links)
{
    if (!links)
        return;

    struct link *link = links->by_key;
    HASH_CLEAR(hh, links->by_key);
    for (struct link *next; link; link = next) {
        next = link->hh.next;
        link_close(link);
        free(link);
    }
    while (links->by_handle)
        endpoint_free(links->by_handle);
    if (links->wakeup)
        event_free(links->wakeup);
    worker_retire(links->worker);
    free(links);
}
DEFINE_CLEANUP(struct links *, links_free)

/* Ending the sleep is all that is needed: the owner's loop calls links_progress. */
static void on_wakeup(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
}

int links_new(const struct roll *roll, struct event_base *base, struct address address, uint16_t last_port,
              const struct links_owner *owner, struct links **out)
{
    CLEANUP(links_free) struct links *links = calloc(1, sizeof(*links));
    if (!links)
        return -ENOMEM;
    links->roll = roll;
    links->owner = *owner;
    links->base = base;
    links->self =
        (struct introduction){.incarnation = roll->incarnation, .roll = roll->digest, .address = address};
    memcpy(links->self.node, roll->self.name, NODE_NAME_BYTES);

    const int r = worker_new(&links->self.address, last_port, filter_packet, links, &links->worker);
    if (r < 0)
        return r;
    links->wakeup = event_new(base, worker_fd(links->worker), EV_READ | EV_PERSIST, on_wakeup, NULL);
    if (!links->wakeup || event_add(links->wakeup, NULL) < 0)
        return -ENOMEM;

    *out = TAKE(links);
    return 0;
}
