/* The service worker: notices between daemons, and which of them answer. It runs on the main thread, on
 * endpoints of its own, so that control never queues behind bulk data. */
#pragma once

#include <event2/event.h>

#include "daemon/config/node_table.h"
#include "daemon/transport/host/device.h"
#include "peer.pb-c.h"

struct peers;

enum peer_state {
    PEER_IDLE,
    PEER_CONNECTING,
    PEER_CONNECTED,
    PEER_UNREACHABLE
};

/* These are called only from peers_progress, never from a send. */
struct peers_owner {
    void *context;
    /* May take `*notice`. */
    void (*received)(void *context, uint32_t node, Pb__Notice **notice);
    void (*found)(void *context, uint32_t node);
    /* Notices to and from it may have been lost. `until` is NEVER unless it is only a dial that has failed:
     * notices that were sent later than that are still on their way. */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* Before each heartbeat, from a timer. */
    void (*beating)(void *context);
};

/* Without a cluster this opens no port, and carries notices only to this node. */
int peers_new(const struct node_table *node_table, const struct devices *devices, struct event_base *base,
              const struct peers_owner *owner, struct peers **out);
void peers_free(struct peers *peers);

/* Does a bounded amount of work, and says whether the thread may sleep. */
bool peers_progress(struct peers *peers);

/* NOTICE(OFFER, .offer = &offer) lasts to the end of its block. */
#define NOTICE(kind, ...) \
    (&(Pb__Notice){PROTOBUF_C_MESSAGE_INIT(&pb__notice__descriptor), PB__NOTICE__KIND_##kind, __VA_ARGS__})

/* To any node, this one included. Notices to one node arrive in order, or else it is reported lost. */
void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice);

/* Connects to a node. One that was unreachable counts as such until that works. */
void peers_probe(struct peers *peers, uint32_t node);
/* Begins anew a dial to another node that has gone unanswered, so that it shows whether the node answers now.
 */
void peers_redial(struct peers *peers, uint32_t node);

/* Connects to every node, if colld.conf says so. */
void peers_preconnect(struct peers *peers);
/* After a reload. */
void peers_announce_node_table(struct peers *peers);

/* A node that anyone watches is lost if it stays silent for peer_timeout. */
void peers_watch(struct peers *peers, uint32_t node);
void peers_unwatch(struct peers *peers, uint32_t node);

/* A node that is held keeps its link, but is watched only for the heartbeats that peers_listen precedes. */
void peers_hold(struct peers *peers, uint32_t node);
void peers_release(struct peers *peers, uint32_t node);
void peers_listen(struct peers *peers, uint32_t node);

/* A group has lost this node by other means. If its link has missed a heartbeat too, that is given up now: it
 * would no longer be watched, and would break the next group instead. */
void peers_doubt(struct peers *peers, uint32_t node);

enum peer_state peers_state(const struct peers *peers, uint32_t node);
/* Whether it is unreachable, or has left a dial or the heartbeats unanswered for SUSPECT_AFTER. */
bool peers_is_silent(const struct peers *peers, uint32_t node);
/* A node that has said that it will restart is expected back for peer_timeout after it has gone. */
void peers_note_restart(struct peers *peers, uint32_t node);
bool peers_is_restarting(const struct peers *peers, uint32_t node);
/* Whether it is connected, and has another list of nodes. */
bool peers_disagrees(const struct peers *peers, uint32_t node);
const char *peers_error(const struct peers *peers, uint32_t node);
