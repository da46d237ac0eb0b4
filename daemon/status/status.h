/* The state that the daemon's reports and metrics are read from. Main thread only. */
#pragma once

#include "daemon/join/joins.h"
#include "daemon/status/dead_rails.h"
#include "daemon/status/link_stats.h"
#include "daemon/watch/mpi_job.h"

struct status {
    const struct runtime *runtime;
    const struct clients *clients;
    const struct groups *groups;
    const struct joins *joins;
    const struct mpi_jobs *mpi_jobs;
    int64_t started;
    struct link_stats link_stats;
    struct dead_rail *dead_rails;
    struct user_stats *user_stats;
    struct exporter *exporter; /* NULL without a metrics port */
};
