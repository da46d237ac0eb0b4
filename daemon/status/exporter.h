/* Serves the metrics over HTTP, from the main thread. */
#pragma once

#include "daemon/status/status.h"

/* Makes none if colld.conf names no port. One that cannot be had is logged but is no failure, since a restart
 * under running jobs must not depend on it. Returns 0 or -ENOMEM. */
int exporter_new(struct status *status, struct exporter **out);
/* These accept NULL. */
void exporter_free(struct exporter *exporter);
/* Why it does not listen, or "". */
const char *exporter_error(const struct exporter *exporter);
