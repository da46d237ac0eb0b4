/* The answer to collctl algorithms. */
#pragma once

#include "daemon/clients/client.h"

void answer_algorithms(struct client *client, const Pb__Request *request);
