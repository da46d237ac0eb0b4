/* The daemon that collctl tune talks to. It enlists a squad of nodes, this one included, sends them each
 * trial and gathers their reports. The tune ends with its client's connection, or at the first failure. */
#pragma once

#include "daemon/tune/tuner.h"

void answer_tune(struct tuner *tuner, struct client *client, const Pb__Request *request);
void answer_trial(struct tuner *tuner, struct client *client, const Pb__Request *request);
void answer_forecast(struct tuner *tuner, struct client *client, const Pb__Request *request);

void tune_leader_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report);
void tune_leader_lose_node(struct tuner *tuner, uint32_t node, const char *why);
void tune_leader_lose_client(struct tuner *tuner, const struct client *client);

/* Tells nobody. */
void tune_leader_free(struct tune_leader *tune_leader);
