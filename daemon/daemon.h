/* The top-level state of the daemon, owned by the main thread. Only the files in this folder use it. Each
 * lower layer has its own struct, which points only to layers below it. */
#pragma once

#include "daemon/status/status.h"
#include "daemon/tune/tuner.h"

struct daemon {
    struct runtime runtime;
    struct clients clients;
    struct listener *listener;
    struct groups groups;
    struct joins joins;
    struct mpi_jobs mpi_jobs;
    struct status status;
    struct diagnosis *diagnosis;
    struct tuner tuner;

    /* These are NULL or -1 without a service manager. */
    struct fd_bundle *fd_bundle;
    int record_fd;
    struct watchdog *watchdog;

    bool stopping;
};

/* Serves until SIGTERM or SIGINT. `socket_path` may be NULL. Returns 0, or -errno after logging why. */
int daemon_run(struct node_table *node_table, const char *socket_path);
