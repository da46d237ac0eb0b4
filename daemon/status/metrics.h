/* The daemon's metrics. None has a group's name, nor any other text of a user's. */
#pragma once

#include "daemon/status/status.h"

/* Of all users, in Prometheus's format. The caller frees it. NULL if there is no memory. */
char *metrics_text(struct status *status);

void answer_metrics(struct status *status, struct client *client, const Pb__Request *request);
