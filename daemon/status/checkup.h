/* The facts that collctl doctor judges. */
#pragma once

#include "daemon/status/status.h"

void answer_checkup(struct status *status, struct client *client, const Pb__Request *request);
