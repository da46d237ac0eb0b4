/* One node's side of the tune protocol in leader.h. A node serves one leader at a time, from Enlist until
 * Dismiss or the loss of the leader's node. */
#pragma once

#include "daemon/tune/tuner.h"

/* Handles Enlist from the node `leader_node`. Replies with a Report, which has an error if this node is
 * already in a tune or is out of memory. */
void tune_agent_enlist(struct tuner *tuner, uint32_t leader_node, uint64_t tune);

/* Handles Trial: starts it, and sends a Report when it ends or cannot start. Ignores a trial of another
 * tune. May take `*notice`. */
void tune_agent_take_trial(struct tuner *tuner, Pb__Notice **notice);

/* Handles Dismiss: cancels the trials and leaves the tune. Does nothing unless `tune` is the current one. */
void tune_agent_dismiss(struct tuner *tuner, uint64_t tune);

/* Leaves the current tune if `node` is its leader. */
void tune_agent_lose_node(struct tuner *tuner, uint32_t node);

/* Cancels all trials, waits for their threads and frees the agent. For daemon shutdown. */
void tune_agent_stop(struct tuner *tuner);
