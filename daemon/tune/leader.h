/* The leader of a tune: the daemon that "collctl tune" is connected to. It enlists a set of nodes,
 * including its own, sends them each trial, and gathers their reports.
 *
 *   Enlist   leader to agent   take part in this tune; answered by a Report
 *   Trial    leader to agent   time one collective call; answered by a Report
 *   Report   agent to leader   success, with a trial's time, or an error
 *   Dismiss  leader to agent   the tune is over
 *
 * For the leader, a node is OUT (not taking part), AWAITED (owes a Report) or READY. The client gets its
 * reply when no node is AWAITED. The tune ends when the client disconnects, or at the first failure. */
#pragma once

#include "daemon/tune/tuner.h"

/* Starts a tune, and replies with the nodes' names once they have enlisted. Only administrators and the
 * daemon's own user may tune, and a daemon leads one tune at a time. */
void answer_tune(struct tuner *tuner, struct client *client, const Pb__Request *request);

/* Runs a trial in the client's tune, and replies with the time per call once its nodes have reported. */
void answer_trial(struct tuner *tuner, struct client *client, const Pb__Request *request);

/* Replies with the cost model's predictions for a trial, without running it. */
void answer_prediction(struct tuner *tuner, struct client *client, const Pb__Request *request);

/* Handles a Report from `node`. Ignores one that is not awaited. */
void tune_leader_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report);

/* Handles the loss of a node. During enlistment, tries another node if the client asked for only some.
 * Otherwise the tune fails, if the node was part of it. */
void tune_leader_lose_node(struct tuner *tuner, uint32_t node, const char *why);

/* If `client` started the tune, dismisses all nodes and frees the leader. */
void tune_leader_lose_client(struct tuner *tuner, const struct client *client);
