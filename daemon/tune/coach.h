/* The daemon that collctl tune talks to. It enlists a squad of nodes, this one included, sends them each
 * drill and gathers their reports. The tune ends with its client's connection, or at the first failure. */
#pragma once

#include "daemon/tune/tuner.h"

void answer_tune(struct tuner *tuner, struct client *client, const Pb__Request *request);
void answer_drill(struct tuner *tuner, struct client *client, const Pb__Request *request);
void answer_forecast(struct tuner *tuner, struct client *client, const Pb__Request *request);

void coach_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report);
void coach_lose_node(struct tuner *tuner, uint32_t node, const char *why);
void coach_lose_client(struct tuner *tuner, const struct client *client);

/* Tells nobody. */
void coach_free(struct coach *coach);
