/* The service links: one ordered way to each peer, over whichever device works.
 *
 * A daemon has a control channel at its own address and, if it has several rails, at the same port on each of
 * them. A peer that has once been connected knows them all, dials them all when it has no way, and takes the
 * first that opens. The two directions of a pair may differ. */
#pragma once

#include "daemon/transport/host/device.h"
#include "daemon/transport/links/links.h"
#include "proto/base/clock.h"

#define CONTROL_CHANNELS_MAX (RAILS_MAX + 1)
/* An unanswered dial says nothing of the network later than this after it began, since TCP backs off. */
#define DIAL_COVERS_MAX (1250 * MILLISECOND)

struct control_channels;

/* Any of these but `received` may be called from inside a function below. */
struct control_channels_owner {
    void *context;
    void (*received)(void *context, uint32_t node, const struct packet *packet);
    void (*connected)(void *context, uint32_t node, uint64_t node_table);
    /* Send requests that were sent before `until` may have been lost, or no control channel opened for them.
     */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* For being idle. */
    void (*closed)(void *context, uint32_t node, bool redialling);
    bool (*needs)(void *context, uint32_t node);
};

int control_channels_new(const struct node_table *node_table, const struct devices *devices,
                         struct event_base *base, const struct control_channels_owner *owner,
                         struct control_channels **out);
void control_channels_free(struct control_channels *control_channels);

/* As for links. */
bool control_channels_progress(struct control_channels *control_channels);
bool control_channels_arm(struct control_channels *control_channels);

void control_channels_reach(struct control_channels *control_channels, uint32_t node);
/* Begins anew a dial that has gone unanswered for `age` or longer. Send requests that wait for it are kept.
 */
void control_channels_redial(struct control_channels *control_channels, uint32_t node, int64_t age);
void control_channels_send(struct control_channels *control_channels, uint32_t node,
                           struct send_request *send_request);
/* Closes every link to the node, which is then lost. */
void control_channels_shut(struct control_channels *control_channels, uint32_t node, const char *why);

/* The addresses of this node's control channels, and of a peer's. */
const Pb__ControlChannels *control_channels_message(const struct control_channels *control_channels);
void control_channels_learn(struct control_channels *control_channels, uint32_t node,
                            const Pb__ControlChannels *message);
