/* The facts that collctl doctor judges. */
#pragma once

#include "daemon/clients/client.h"

void answer_checkup(struct client *client, const Pb__Request *request);
