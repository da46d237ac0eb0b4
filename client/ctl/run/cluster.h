/* Runs private daemons for one "collctl run", in a temporary directory. */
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

/* Starts the daemons under `supervisor`, and waits until all of them answer. Set `nodes` and `lending`
 * first. Prints any error. */
enum exit_code cluster_start(struct cluster *cluster, struct supervisor *supervisor);

/* Stops the daemons and removes their files. Accepts a cluster that started in part, or not at all. */
void cluster_stop(struct cluster *cluster, struct supervisor *supervisor);

/* Writes the path of a node's socket to `path`. */
void cluster_socket(const struct cluster *cluster, uint32_t node, char path[PATH_MAX]);

/* Writes the path of the colld that was installed or built with this collctl. If there is none, writes
 * "colld", for a search of PATH. */
void cluster_find_daemon(char path[PATH_MAX]);
