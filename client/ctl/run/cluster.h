/* Private daemons for one run, in a temporary directory. */
#pragma once

#include <limits.h>

#include "client/ctl/common/verb.h"
#include "client/ctl/run/supervisor.h"

struct cluster {
    uint32_t nodes;
    bool lending;
    char directory[PATH_MAX]; /* empty until it is made */
    uint16_t first_port; /* the nodes have consecutive ones */
};

/* Given `nodes` and `lending`, starts the supervisor's daemons and returns once all of them answer. */
enum outcome cluster_start(struct cluster *cluster, struct supervisor *supervisor);

/* Stops the daemons and removes their files. Accepts a cluster that started in part, or not at all. */
void cluster_stop(struct cluster *cluster, struct supervisor *supervisor);

void cluster_socket(const struct cluster *cluster, uint32_t node, char path[PATH_MAX]);

/* The daemon that was installed or built with this collctl, before any other on the PATH. */
void cluster_find_daemon(char path[PATH_MAX]);
