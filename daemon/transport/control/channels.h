/* Control channels: an ordered stream of control messages to each peer, over whichever device works.
 *
 * A daemon listens at its own address. If it has several rails, it also listens at the same port on each
 * of them. A peer learns all these addresses when it first connects. When it has no working link, it dials
 * them all and uses the first that connects. The two directions may use different links.
 *
 * Everything here runs on the main thread. */
#pragma once

#include "daemon/transport/host/device.h"
#include "daemon/transport/links/links.h"
#include "proto/base/clock.h"

#define CONTROL_CHANNELS_MAX (DEVICES_MAX + 1)
/* TCP backs off, so a failed dial shows only that the network was down for this long after the dial began. */
#define DIAL_COVERS_MAX (1250 * MILLISECOND)

struct control_channels;

/* Callbacks. All but `received` may be called from inside any function below. */
struct control_channels_owner {
    void *context;
    void (*received)(void *context, uint32_t node, const struct packet *packet);
    void (*connected)(void *context, uint32_t node, uint64_t node_table);
    /* Messages sent before `until` may have been lost, or no link could be opened for them. */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* The link was closed because it was idle. */
    void (*closed)(void *context, uint32_t node, bool redialling);
    bool (*needs)(void *context, uint32_t node);
};

/* Creates a listening service worker for each channel. Borrows `node_table` and `base`, and copies
 * `owner`. Returns 0 or -errno. */
int control_channels_new(const struct node_table *node_table, const struct devices *devices,
                         struct event_base *base, const struct control_channels_owner *owner,
                         struct control_channels **out);

/* Closes all links, and fails the messages that are still queued. Accepts NULL. */
void control_channels_free(struct control_channels *channels);

/* Calls links_progress for each channel. Returns true if anything happened. */
bool control_channels_progress(struct control_channels *channels);

/* Calls links_arm for each channel. Returns true if the thread may sleep. */
bool control_channels_arm(struct control_channels *channels);

/* Starts connecting to a node, unless a link to it is up. */
void control_channels_reach(struct control_channels *channels, uint32_t node);

/* Restarts a dial that has been unanswered for at least `age`. Queued messages are kept. */
void control_channels_redial(struct control_channels *channels, uint32_t node, int64_t age);

/* Takes the request and sends it. If no link is up, queues it and connects. */
void control_channels_send(struct control_channels *channels, uint32_t node, struct send_request *request);

/* Closes every link to the node, and reports the node as lost. */
void control_channels_shut(struct control_channels *channels, uint32_t node, const char *why);

/* Returns the addresses of this node's channels, for sending to a peer. The message is borrowed. */
const Pb__ControlChannels *control_channels_message(const struct control_channels *channels);

/* Records the addresses of a peer's channels. */
void control_channels_learn(struct control_channels *channels, uint32_t node,
                            const Pb__ControlChannels *message);
