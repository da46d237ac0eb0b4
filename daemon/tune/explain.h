/* Replies to "collctl explain". */
#pragma once

#include "daemon/clients/client.h"

/* Replies with the algorithm that a hypothetical call would use, why, and the start of its schedule. */
void answer_explain(struct client *client, const Pb__Request *request);
