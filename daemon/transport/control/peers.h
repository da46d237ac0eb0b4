/* Control messages (notices) between daemons, and detection of dead peers by heartbeat.
 *
 * This runs on the main thread with its own endpoints, so a notice never queues behind bulk data.
 *
 *     IDLE         no link; a send or a probe moves it to CONNECTING
 *     CONNECTING   dialling; ends in CONNECTED or UNREACHABLE
 *     CONNECTED    goes back to IDLE when the link is closed for being idle
 *     UNREACHABLE  a dial or link failed, or the heartbeat timed out; lasts until a link comes up
 *
 * This module handles PING, PONG, CONTROL_CHANNELS and NODE_TABLE itself. Other notices go to the owner. */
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

/* Callbacks. All but `beating` are called only from peers_progress, never from a send. */
struct peers_owner {
    void *context;
    /* May take `*notice`. */
    void (*received)(void *context, uint32_t node, Pb__Notice **notice);
    void (*found)(void *context, uint32_t node);
    /* Notices to and from the node may have been lost. `until` is NEVER, unless only a dial failed. In
     * that case, notices sent after `until` are still queued. */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* Before each heartbeat, from a timer. */
    void (*beating)(void *context);
};

/* Starts the control channels. Without a cluster it opens no port, and delivers notices only to this node.
 * Borrows `node_table` and `base`, and copies `owner`. Returns 0 or -errno. */
int peers_new(const struct node_table *node_table, const struct devices *devices, struct event_base *base,
              const struct peers_owner *owner, struct peers **out);

/* Closes all links and drops unsent notices. Accepts NULL. */
void peers_free(struct peers *peers);

/* Does a bounded amount of work and runs the owner's callbacks. Returns true if the thread may sleep. */
bool peers_progress(struct peers *peers);

/* Builds a notice, as in NOTICE(OFFER, .offer = &offer). It is valid until the end of the enclosing block. */
#define NOTICE(kind, ...) (&(Pb__Notice){PB_BASE(notice), PB__NOTICE__KIND_##kind, __VA_ARGS__})

/* Sends a copy of the notice to any node, including this one. Notices to a node arrive in order, or else
 * the node is reported lost. */
void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice);

/* Starts connecting to another node. An unreachable node stays in that state until this succeeds. */
void peers_probe(struct peers *peers, uint32_t node);

/* Restarts an unanswered dial to another node, to find out whether it answers now. */
void peers_redial(struct peers *peers, uint32_t node);

/* Connects to every node, if colld.conf sets `preconnect`. */
void peers_preconnect(struct peers *peers);

/* Sends the node table's digest to all connected nodes. Call it after a reload. */
void peers_announce_node_table(struct peers *peers);

/* Holds a node and monitors it: it is reported lost if it is silent for peer_timeout. Calls are counted. */
void peers_watch(struct peers *peers, uint32_t node);

/* Undoes one peers_watch. */
void peers_unwatch(struct peers *peers, uint32_t node);

/* Keeps the link to a node open even when idle. Its silence counts only during the heartbeats that
 * peers_monitor_next_beat asks for. Calls are counted. */
void peers_hold(struct peers *peers, uint32_t node);

/* Undoes one peers_hold. */
void peers_release(struct peers *peers, uint32_t node);

/* Monitors a held node for the next heartbeat only. Call it from the `beating` callback. */
void peers_monitor_next_beat(struct peers *peers, uint32_t node);

/* Reports that a group has lost this node by other means. If the control link has been silent for half of
 * peer_timeout, it is failed now. Otherwise nobody would monitor it, and it would fail the next group. */
void peers_fail_if_silent(struct peers *peers, uint32_t node);

/* Returns a node's state. This node is always PEER_CONNECTED. */
enum peer_state peers_state(const struct peers *peers, uint32_t node);

/* Returns true if the node is unreachable, or has not answered a dial or heartbeats for SUSPECT_AFTER. */
bool peers_is_silent(const struct peers *peers, uint32_t node);

/* Records that a node has announced a restart. It is expected back within peer_timeout of disconnecting. */
void peers_note_restart(struct peers *peers, uint32_t node);

/* Returns true if the node has announced a restart and is still expected back. */
bool peers_is_restarting(const struct peers *peers, uint32_t node);

/* Returns true if the node is connected and has a different node table. */
bool peers_has_other_node_table(const struct peers *peers, uint32_t node);

/* Returns why the node is unreachable, or "" if it is not. */
const char *peers_error(const struct peers *peers, uint32_t node);
