/* Serves the metrics over HTTP, from the main thread. */
#pragma once

#include "daemon/status/status.h"

/* Starts serving metrics. Leaves `*out` unchanged if colld.conf sets no port. Failure to bind the port is
 * only logged, because a restart under running jobs must not depend on it. Returns 0 or -ENOMEM. */
int exporter_new(struct status *status, struct exporter **out);

/* Closes the port and all connections. Accepts NULL. */
void exporter_free(struct exporter *exporter);

/* Returns why the port could not be opened, or "". Accepts NULL. */
const char *exporter_error(const struct exporter *exporter);
