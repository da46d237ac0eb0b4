/* The beginning of an endpoint: the hello and the proof, and which of two endpoints a pair of nodes keeps. */
#include <string.h>

#include "daemon/transport/links/links_state.h"
#include "proto/base/clock.h"

void endpoint_free(struct endpoint *endpoint)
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

/* A node whose call back has failed would otherwise wait for it until its deadline. */
static void hang_up_on_knocks(const struct link *link)
{
    struct endpoint *knock, *next;
    HASH_ITER(hh, link->links->by_handle, knock, next)
        if (knock->stage == PROVED && !knock->link && knock->peer.worker == link->key.worker &&
            roll_find(link->links->roll, knock->peer.node) == link->key.node)
            endpoint_free(knock);
}

void endpoint_fail(struct endpoint *endpoint, const char *why)
{
    if (endpoint->link && endpoint->link->dialled == endpoint)
        hang_up_on_knocks(endpoint->link);

    if (endpoint->link && endpoint->link->parting)
        parting_finish(endpoint->link);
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

/* If there is no memory, the deadline tells of it. */
static void send_copy(struct endpoint *endpoint, const void *bytes, size_t length)
{
    struct parcel *parcel = parcel_new(length);
    if (!parcel) {
        endpoint->failure = OUT_OF_MEMORY;
        return;
    }
    memcpy((void *)parcel->packet.payload, bytes, length);
    worker_send(endpoint->links->worker, endpoint->handle, parcel);
}

struct endpoint *endpoint_new(struct links *links, endpoint_handle handle, const char *failure)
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
        links->self.roll = links->roll->edition->digest;
        hello_write(&endpoint->own_hello, &links->self);
        send_copy(endpoint, endpoint->own_hello.bytes, endpoint->own_hello.length);
    }
    return endpoint;
}

/* A knock from a daemon that this end is connected to has merely crossed with the call back. */
static void answer_knock(struct link *link, const struct endpoint *knock)
{
    if (link->up && link->up->peer.incarnation != knock->peer.incarnation)
        link_fail(link, "its daemon has been restarted");
    else if (link->parting)
        parting_finish(link);
    link_connect_afresh(link);
}

static void on_proof(struct endpoint *endpoint, const struct packet *proof)
{
    struct links *links = endpoint->links;
    const uint32_t node = roll_find(links->roll, endpoint->peer.node);

    if (!hello_check(&endpoint->peer_hello, &endpoint->own_hello, links->roll->self.key, proof->payload,
                     proof->payload_bytes))
        return endpoint_refuse(endpoint, WRONG_KEY);
    if (node == ROLL_UNKNOWN || node == links->roll->self.node)
        return endpoint_refuse(endpoint, "it goes by a name that colld.conf here does not list");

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

void endpoint_take(struct endpoint *endpoint, const struct packet *packet)
{
    if (endpoint->stage == AWAITING_HELLO)
        on_hello(endpoint, packet);
    else if (endpoint->stage == AWAITING_PROOF)
        on_proof(endpoint, packet);
}
