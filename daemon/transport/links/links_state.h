/* What the endpoint hash shares with the beginning and the end of an endpoint. */
#pragma once

#include "daemon/transport/links/hello.h"
#include "daemon/transport/links/links.h"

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
    int64_t began;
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
    struct event *wakeup, *sweep;
    struct link *by_key;
    struct endpoint *by_handle;
    int64_t quiet_until; /* a refused node tries again each second */
};

/* links.c */

void link_establish(struct link *link, struct endpoint *endpoint);
/* Closes the endpoint that is up, and leaves what is waiting. */
void link_take_down(struct link *link);
/* Sends what has been waiting, if it can. */
void link_flush(struct link *link);
/* `node` may be empty. Only a line now and then is a warning. */
void links_log_refusal(struct links *links, const char *node, const char *why);

/* endpoint.c: the hello and the proof */

/* Takes `handle`. Without one, the endpoint only reports `failure`, from the event loop. */
struct endpoint *endpoint_new(struct links *links, endpoint_handle handle, const char *failure);
void endpoint_free(struct endpoint *endpoint);
void endpoint_fail(struct endpoint *endpoint, const char *why);
/* A packet on an endpoint that is not up. */
void endpoint_take(struct endpoint *endpoint, const struct packet *packet);

/* parting.c: the goodbye */

/* Has idle links looked for from now on. */
void parting_watch(struct links *links);
void parting_sweep(int fd, short what, void *context);
bool packet_is_parting(const struct packet *packet);
void parting_take(struct link *link, const struct packet *packet);
/* Closes a link that is parting, and dials again if it has been wanted since. */
void parting_finish(struct link *link);
