/* The answers to collctl. */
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

extern const char *const group_states[GROUP_STATES], *const peer_states[PEER_STATES];

enum group_state state_of_group(const struct group *group);
Pb__DaemonInfo describe_daemon(const struct status *status);

void answer_status(struct status *status, struct client *client, const Pb__Request *request);
void answer_peers(struct status *status, struct client *client, const Pb__Request *request);
void answer_groups(struct status *status, struct client *client, const Pb__Request *request);
void answer_clients(struct status *status, struct client *client, const Pb__Request *request);
