/* The answers to collctl. */
#pragma once

#include "daemon/clients/client.h"

Pb__DaemonInfo describe_daemon(const struct daemon *daemon);

void answer_status(struct client *client, const Pb__Request *request);
void answer_peers(struct client *client, const Pb__Request *request);
void answer_groups(struct client *client, const Pb__Request *request);
void answer_clients(struct client *client, const Pb__Request *request);
