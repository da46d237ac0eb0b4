/* The daemon that collctl tune talks to. It enlists a squad of nodes, this one included, sends them each
 * drill and gathers their reports. The tune ends with its client's connection, or at the first failure. */
#pragma once

#include "daemon/clients/client.h"

void answer_tune(struct client *client, const Pb__Request *request);
void answer_drill(struct client *client, const Pb__Request *request);
void answer_forecast(struct client *client, const Pb__Request *request);

void coach_take_report(struct daemon *daemon, uint32_t node, const Pb__Report *report);
void coach_lose_node(struct daemon *daemon, uint32_t node, const char *why);
void coach_lose_client(const struct client *client);

/* Tells nobody. */
void coach_free(struct coach *coach);
