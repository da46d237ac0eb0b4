/* The endpoint cache: one worker's links to workers on other nodes, shared by all jobs. Only the worker's
 * thread may use it.
 *
 * A link is dialled on first use, and again after a failure. Each new endpoint goes through these stages
 * (see hello.h), and must be up within peer_timeout:
 *
 *     AWAITING_HELLO -> AWAITING_PROOF -> PROVED, or REFUSED from either of the first two
 *
 * Two nodes keep only the endpoint dialled by the one whose name sorts first. A dial from the other node
 * is a callback request: it asks the first node to connect. So a pair never ends up with two endpoints.
 *
 * A node refuses a peer that it does not list. Once that peer has proved the key, it is told why:
 *
 *     unlisted  "your name is not in my list of nodes"; the link fails
 *
 * A link that has been idle for idle_timeout is closed if neither end needs it:
 *
 *     goodbye   "I will send no more"; the peer answers with its own goodbye, or with stay
 *     stay      "I still need the link"; sending resumes */
#pragma once

#include <event2/event.h>
#include <uthash.h>

#include "daemon/config/node_table.h"
#include "daemon/transport/links/estimator.h"
#include "daemon/transport/links/probe.h"
#include "daemon/transport/ucp/worker.h"

#define NO_ANSWER "it does not answer"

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
    uint32_t rail;
    struct address address;
    unsigned holders;

    struct endpoint *dialled; /* while connecting */
    struct endpoint *up;
    struct send_request *waiting;
    const char *error; /* why it last failed; NULL while it is up, and before that */
    bool used; /* since the last sweep for idle links */
    bool idle_close; /* this end has said goodbye, and sends no more over `up` */

    /* State that belongs to the rails. Control links do not use it. */
    struct probe_state probe;
    struct estimator estimator;
    struct inflight *inflight;
    uint64_t reported; /* estimator.sent at the last report */
    unsigned down_beats; /* in which it was needed, since it was last up */
    bool is_on_trial; /* see probe.h */
    bool is_bypassed; /* an RDMA link that is up, while data has gone over TCP for lack of its answer */
    bool peer_lacks_rdma; /* of a TCP link, on a node that has RDMA */
    bool owing;
    struct link *next_owing;
};

struct links_owner {
    /* True for a service worker, whose links reach whichever daemon runs on a node. Their keys have no
     * incarnation. */
    bool any_incarnation;
    /* If true, `received` is called inside UCX's callback, and must not block or close a link. */
    bool receives_in_callback;

    void *context;
    void (*received)(void *context, struct link *link, const struct packet *packet);
    void (*connected)(void *context, struct link *link, uint64_t node_table);
    /* The link has failed, and sends in flight may have been lost. The next send dials again. */
    void (*failed)(void *context, struct link *link, const char *why);
    /* The link was closed while idle, or by links_drop. */
    void (*closed)(void *context, struct link *link);
    /* Returns true if the link must stay open even when idle. */
    bool (*needs)(void *context, const struct link *link);
};

/* Which device a worker uses, and where it listens. */
struct listen_config {
    uint32_t worker; /* the data thread, or 0 */
    uint32_t rail;
    struct worker_device device;
    struct address address;
    uint16_t last_port;
};

/* Creates a worker that listens as worker_new describes. `base` wakes up when links_progress has work.
 * Borrows `node_table` and `base`, and copies `owner`. Returns 0 or -errno. */
int links_new(const struct node_table *node_table, struct event_base *base,
              const struct listen_config *listen_config, const struct links_owner *owner, struct links **out);

/* Frees every link, even those still held, and fails their sends. Retires the worker. Accepts NULL. */
void links_free(struct links *links);

/* Returns the first link, or NULL. Follow `hh.next` for the rest. */
struct link *links_first(const struct links *links);

/* Returns the UCP worker, which `links` owns. */
struct worker *links_worker(const struct links *links);

/* Returns the address and port that the worker listens on. */
const struct address *links_address(const struct links *links);

/* Progresses the worker and handles its events. Returns true if anything happened. */
bool links_progress(struct links *links);

/* Arms the worker's wakeup. Returns true if the thread may sleep. */
bool links_arm(struct links *links);

/* Finds or creates a link, without connecting it, and returns a reference. Returns NULL if out of memory. */
struct link *link_get(struct links *links, struct link_key key);

/* Returns the link with this key, or NULL. It takes no reference. */
struct link *link_find(const struct links *links, struct link_key key);

/* Drops a reference. The link is freed once it has no references and no endpoint. */
void link_put(struct link *link);
DEFINE_CLEANUP(struct link *, link_put)

/* Dials `link->address`, unless the link is up or being dialled. A failure is reported later, by
 * links_progress or a timer, except that running out of memory may be reported at once. */
void link_connect(struct link *link);

/* Takes the request and sends it. If the link is not ready, queues it and calls link_connect. */
void link_send(struct link *link, struct send_request *request);

/* Like link_connect, but first abandons a dial that has gone unanswered. TCP may not retry that one before
 * its deadline, even if the network is back. */
void link_connect_afresh(struct link *link);

/* Receives a rendezvous payload, as worker_fetch does. Call it only from the `received` callback. */
void link_fetch(const struct link *link, void *rndv_desc, struct send_request *request);

/* Writes the link's transports, as worker_describe does. The link must be up. */
void link_describe(const struct link *link, char *text, size_t size);

/* Closes the link, fails its sends and calls the owner's `failed`. If `why` is NULL, calls `closed`
 * instead. */
void link_fail(struct link *link, const char *why);

/* Closes every link to a node. The owner gets `closed`, not `failed`. */
void links_drop(struct links *links, uint32_t node);
