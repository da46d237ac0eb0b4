/* The endpoint hash: one worker's links to its like on other nodes, shared by all jobs. */
#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/transport/links/links_state.h"
#include "daemon/transport/ports/outbound.h"
#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* Longer than a peer that can be reached takes to answer. */
#define FRESH_TIME (100 * MILLISECOND)

void link_take_down(struct link *link)
{
    endpoint_free(TAKE(link->up));
    link->parting = false;
    meter_restart(&link->meter);
}

static void link_close(struct link *link)
{
    endpoint_free(TAKE(link->dialled));
    link_take_down(link);

    struct parcel *waiting = TAKE(link->waiting), *parcel, *next;
    DL_FOREACH_SAFE(waiting, parcel, next)
        parcel->done(parcel, false);
}

struct link *link_get(struct links *links, struct link_key key)
{
    if (links->owner.any_incarnation)
        key.incarnation = 0;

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

void link_fail(struct link *link, const char *why)
{
    const struct links_owner *owner = &link->links->owner;

    link->holders++;
    link_close(link);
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

void link_send(struct link *link, struct parcel *parcel)
{
    link->used = true;
    if (link->up && !link->parting) {
        worker_send(link->links->worker, link->up->handle, parcel);
        return;
    }
    DL_APPEND(link->waiting, parcel);
    link_connect(link);
}

void link_fetch(const struct link *link, void *offer, struct parcel *parcel)
{
    worker_fetch(link->links->worker, link->up->handle, offer, parcel);
}

void link_flush(struct link *link)
{
    struct parcel *waiting = TAKE(link->waiting), *parcel, *next;
    DL_FOREACH_SAFE(waiting, parcel, next)
        link_send(link, parcel);
}

void link_establish(struct link *link, struct endpoint *endpoint)
{
    const struct links_owner *owner = &link->links->owner;

    if (link->parting)
        parting_finish(link);
    if (link->up)
        link_fail(link, "it has connected anew");
    endpoint->link = link;
    if (link->dialled != endpoint)
        endpoint_free(link->dialled);
    link->dialled = NULL;
    link->up = endpoint;
    evtimer_del(endpoint->deadline);

    link->used = true;
    parting_watch(link->links);
    link_flush(link);
    owner->connected(owner->context, link, endpoint->peer.roll);
}

void link_describe(const struct link *link, char *text, size_t size)
{
    worker_describe(link->up->handle, text, size);
}

void links_log_refusal(struct links *links, const char *node, const char *why)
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
    const struct endpoint *endpoint = links->owner.hurried ? find_endpoint(links, from) : NULL;
    if (!is_up(endpoint) || packet_is_parting(packet))
        return false;
    deliver(endpoint->link, packet);
    return true;
}

static void accept_caller(struct links *links, const struct incident *caller)
{
    const char *failure;
    endpoint_handle handle = worker_accept(links->worker, caller, &failure);
    if (!handle && strcmp(failure, CONNECTION_CUT) != 0)
        links_log_refusal(links, "", failure);
    else if (handle && !endpoint_new(links, handle, NULL))
        links_log_refusal(links, "", OUT_OF_MEMORY);
}

static const char *explain_failure(const struct endpoint *endpoint, const struct incident *incident)
{
    if (endpoint->stage == REFUSED)
        return endpoint->failure;
    const bool is_dialling = endpoint->link && endpoint->stage == AWAITING_HELLO;
    return (is_dialling ? outbound_failure(&endpoint->link->address) : NULL) ?: incident->failure;
}

static void on_incident(struct links *links, const struct incident *incident)
{
    if (incident->kind == INCIDENT_CALLER)
        return accept_caller(links, incident);

    struct endpoint *endpoint = find_endpoint(links, incident->endpoint);
    if (!endpoint)
        return;
    if (incident->kind == INCIDENT_FAILURE)
        endpoint_fail(endpoint, explain_failure(endpoint, incident));
    else if (!is_up(endpoint))
        endpoint_take(endpoint, &incident->packet);
    else if (packet_is_parting(&incident->packet))
        parting_take(endpoint->link, &incident->packet);
    else
        deliver(endpoint->link, &incident->packet);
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

    for (struct link *link = links->by_key; link; link = link->hh.next)
        link_close(link);
    while (links->by_handle)
        endpoint_free(links->by_handle);
    if (links->wakeup)
        event_free(links->wakeup);
    if (links->sweep)
        event_free(links->sweep);

    /* Parcels that finish only now may still look at their links. */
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

int links_new(const struct roll *roll, struct event_base *base, const struct berth *berth,
              const struct links_owner *owner, struct links **out)
{
    CLEANUP(links_free) struct links *links = calloc(1, sizeof(*links));
    if (!links)
        return -ENOMEM;
    links->roll = roll;
    links->owner = *owner;
    links->base = base;
    links->self = (struct introduction){
        .incarnation = roll->incarnation, .worker = berth->worker, .address = berth->address};
    memcpy(links->self.node, roll->self.name, NODE_NAME_BYTES);

    const int r = worker_new(owner->any_incarnation ? WORKER_SERVICE : WORKER_DATA, berth->devices,
                             &links->self.address, berth->last_port, filter_packet, links, &links->worker);
    if (r < 0)
        return r;
    links->wakeup = event_new(base, worker_fd(links->worker), EV_READ | EV_PERSIST, on_wakeup, NULL);
    links->sweep = evtimer_new(base, parting_sweep, links);
    if (!links->wakeup || !links->sweep || event_add(links->wakeup, NULL) < 0)
        return -ENOMEM;

    *out = TAKE(links);
    return 0;
}
