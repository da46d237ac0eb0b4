/* The answer to collctl explain. */
#pragma once

#include "daemon/clients/client.h"

void answer_explain(struct client *client, const Pb__Request *request);
