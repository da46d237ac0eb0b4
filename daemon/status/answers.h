/* Replies to collctl's requests about this node: its status, peers, groups and clients. */
#pragma once

#include "daemon/status/status.h"

#define PEER_STATES (PEER_UNREACHABLE + 1)

enum group_state {
    GROUP_JOINING,
    GROUP_RUNNING,
    GROUP_PAUSED,
    GROUP_CLOSING,
    GROUP_BROKEN,
    GROUP_STATES,
};

/* The names of the states, as collctl and the metrics show them. */
extern const char *const group_states[GROUP_STATES], *const peer_states[PEER_STATES];

/* Returns the state of a group that has formed, so never GROUP_JOINING. */
enum group_state state_of_group(const struct group *group);

/* Returns the daemon's versions, uptime and counts. The strings are borrowed. */
Pb__DaemonInfo describe_daemon(const struct status *status);

/* Replies with the result of describe_daemon. */
void answer_status(struct status *status, struct client *client, const Pb__Request *request);

/* Replies with the state and data links of every other listed node. */
void answer_peers(struct status *status, struct client *client, const Pb__Request *request);

/* Replies with the groups and pending joins on this node that the client may see. */
void answer_groups(struct status *status, struct client *client, const Pb__Request *request);

/* Replies with the libcolld processes on this node that the client may see. */
void answer_clients(struct status *status, struct client *client, const Pb__Request *request);
