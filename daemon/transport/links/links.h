/* The endpoint hash: one worker's links to its like on other nodes, shared by all jobs.
 *
 * A link is dialled on first use and again after a failure, and carries nothing until both ends have
 * proved the key. Of two nodes, only the one whose name sorts first keeps the endpoint that it dialled.
 * The other's dial is a callback request that asks to be called back, so a pair never ends up with two.
 *
 * A link that has been idle for long is closed, if both ends agree that they do not need it. */
#pragma once

#include <event2/event.h>
#include <uthash.h>

#include "daemon/config/node_table.h"
#include "daemon/transport/links/lease.h"
#include "daemon/transport/links/meter.h"
#include "daemon/transport/ucp/worker.h"

struct links;

struct link_key {
    uint32_t node; /* in the node table */
    uint32_t worker; /* the peer's */
    uint64_t incarnation;
};

struct link {
    struct link_key key;
    UT_hash_handle hh;
    struct links *links;
    struct address address;
    unsigned holders;

    struct endpoint *dialled; /* while connecting */
    struct endpoint *up;
    struct send_request *waiting;
    bool used; /* since the last look for idle links */
    bool idle_close; /* this end has said goodbye, and sends no more over `up` */

    /* The rails'. */
    struct lease lease;
    struct meter meter;
    struct loan *loans;
    uint64_t reported; /* of the bytes sent */
    bool owing;
    struct link *next_owing;
};

struct links_owner {
    /* For a service worker, whose links reach whichever daemon runs on a node. Their keys have no
     * incarnation. */
    bool any_incarnation;
    /* Whether `received` may be called from inside UCX. It must then only record the packet. */
    bool hurried;

    void *context;
    void (*received)(void *context, struct link *link, const struct packet *packet);
    void (*connected)(void *context, struct link *link, uint64_t node_table);
    /* Send requests on their way may have been lost. The next send dials again. */
    void (*failed)(void *context, struct link *link, const char *why);
    /* It has been closed with nothing on its way, or by links_drop. */
    void (*closed)(void *context, struct link *link);
    /* Whether it must stay open however idle it is. */
    bool (*needs)(void *context, const struct link *link);
};

/* Where a worker stands. */
struct listen_config {
    uint32_t worker; /* the data thread, or 0 */
    const char *devices;
    struct address address;
    uint16_t last_port;
};

/* Listens as worker_new does. `base` wakes when there is something for links_progress. */
int links_new(const struct node_table *node_table, struct event_base *base,
              const struct listen_config *listen_config, const struct links_owner *owner, struct links **out);
void links_free(struct links *links);

/* The rest follow by `hh.next`. */
struct link *links_first(const struct links *links);
struct worker *links_worker(const struct links *links);
const struct address *links_address(const struct links *links);

/* Says whether anything happened. */
bool links_progress(struct links *links);
/* Says whether the thread may sleep. */
bool links_arm(struct links *links);

/* Finds or makes a link, which stays until link_put. NULL if out of memory. */
struct link *link_get(struct links *links, struct link_key key);
void link_put(struct link *link);
DEFINE_CLEANUP(struct link *, link_put)

/* Both need `address` to have been set. A failure is reported later, by links_progress or a timer. */
void link_connect(struct link *link);
void link_send(struct link *link, struct send_request *send_request);
/* Does not count on a dial that has gone unanswered: TCP may not try it again before its deadline, even if
 * the network is back. */
void link_connect_afresh(struct link *link);

/* From `received`, as worker_fetch. */
void link_fetch(const struct link *link, void *offer, struct send_request *send_request);

/* The transports of a link that is up. */
void link_describe(const struct link *link, char *text, size_t size);

/* With NULL for `why`, the owner hears that it closed, not that it failed. */
void link_fail(struct link *link, const char *why);
/* Closes every link to a node, without calling `failed`. */
void links_drop(struct links *links, uint32_t node);
