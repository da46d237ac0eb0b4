/* Replies to "collctl algorithms". */
#pragma once

#include "daemon/clients/client.h"

/* Replies with one row for each algorithm of each requested collective. */
void answer_algorithms(struct client *client, const Pb__Request *request);
