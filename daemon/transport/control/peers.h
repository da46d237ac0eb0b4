/* Control messages (notices) between daemons, and detection of dead peers by heartbeat.
 *
 * This runs on the main thread with its own endpoints, so a notice never queues behind bulk data.
 *
 *     IDLE         no link; a send or a probe moves it to CONNECTING
 *     CONNECTING   dialling; ends in CONNECTED or UNREACHABLE
 *     CONNECTED    goes back to IDLE when the link is closed for being idle
 *     UNREACHABLE  a dial or link failed, or the heartbeat timed out; lasts until a link comes up
 *
 * An unreachable node is at first only *cut off*. While it is held, it is dialled again and again. It is
 * *lost* once it has been silent for peer_timeout. If daemons do not take over their predecessors' jobs, it
 * is enough that nothing listens there any more, or that the first dial fails.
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
    /* A link has come up. `was_cut_off` is false only if the node cannot have missed a notice. */
    void (*found)(void *context, uint32_t node, bool was_cut_off);
    /* Notices to and from the node may have been lost. */
    void (*cut_off)(void *context, uint32_t node, const char *why);
    /* The node is not expected back. `until` is NEVER, unless only a dial failed. In that case, notices sent
     * after `until` are still queued. */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* Before each heartbeat, from a timer. */
    void (*beating)(void *context);
};

/* Starts the control channels. Without a cluster it opens no port, and delivers notices only to this node.
 * Borrows `node_table` and `base`, and copies `owner`. With `expects_restarts`, a daemon that has ended is
 * expected back with its jobs. Returns 0 or -errno. */
int peers_new(const struct node_table *node_table, const struct devices *devices, struct event_base *base,
              const struct peers_owner *owner, bool expects_restarts, struct peers **out);

/* Closes all links and drops unsent notices. Accepts NULL. */
void peers_free(struct peers *peers);

/* Does a bounded amount of work and runs the owner's callbacks. Returns true if the thread may sleep. */
bool peers_progress(struct peers *peers);

/* Builds a notice, as in NOTICE(OFFER, .offer = &offer). It is valid until the end of the enclosing block. */
#define NOTICE(kind, ...) (&(Pb__Notice){PB_BASE(notice), PB__NOTICE__KIND_##kind, __VA_ARGS__})

/* Sends a copy of the notice to any node, including this one. Notices to a node arrive in order, or else
 * the node is reported cut off. */
void peers_send(struct peers *peers, uint32_t node, const Pb__Notice *notice);

/* Returns the addresses at which this node takes notices, or NULL if it has only one. */
const Pb__ControlChannels *peers_own_channels(const struct peers *peers);

/* Notes that a new group has ranks on a node, which is therefore no longer lost. `channels` are that node's,
 * or NULL. With them it can be reached if the device that has its address fails. */
void peers_expect(struct peers *peers, uint32_t node, const Pb__ControlChannels *channels);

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

/* Returns true if a link to the node has failed, and it is still expected back. */
bool peers_is_restarting(const struct peers *peers, uint32_t node);

/* Returns true if the node is connected and has a different node table. */
bool peers_has_other_node_table(const struct peers *peers, uint32_t node);

/* Returns why the node is unreachable, or "" if it is not. */
const char *peers_error(const struct peers *peers, uint32_t node);
