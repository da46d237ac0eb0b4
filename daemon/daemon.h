/* The whole daemon, as its main thread sees it. Only the files of this folder know it; each lower layer has a
 * struct of its own, which reaches only downward. */
#pragma once

#include "daemon/status/status.h"
#include "daemon/tune/tuner.h"

struct daemon {
    struct runtime runtime;
    struct clients clients;
    struct listener *listener;
    struct groups groups;
    struct joins joins;
    struct status status;
    struct diagnosis *diagnosis;
    struct tuner tuner;

    /* These three are NULL without a service manager. */
    struct fd_bundle *fd_bundle;
    struct watchdog *watchdog;
    struct handover *handover; /* NULL also until the daemon is told to stop */
    bool stopping;
};

/* Serves until SIGTERM or SIGINT. `socket_path` may be NULL. Returns 0, or -errno after logging why. */
int daemon_run(struct node_table *node_table, const char *socket_path);
