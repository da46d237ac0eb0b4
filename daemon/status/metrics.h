/* The daemon's metrics. None contains a group name or any other text that a user supplied. */
#pragma once

#include "daemon/status/status.h"

/* Returns all users' metrics in Prometheus's text format, or NULL if out of memory. The caller frees it. */
char *metrics_text(struct status *status);

/* Replies with the metrics as text and as JSON. Only administrators see those of other users. */
void answer_metrics(struct status *status, struct client *client, const Pb__Request *request);
