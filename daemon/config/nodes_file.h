/* Reads a cluster's nodes from a file, in the forms that Slurm's sinfo and scontrol print:
 *
 *     node01                PARTITION AVAIL TIMELIMIT NODES STATE NODELIST
 *     node02                debug*       up  infinite     2  idle node[01-02]
 *     gpu[1-4],login1       spare        up  infinite     0   n/a
 *
 * A line that has the word NODELIST or HOSTNAMES is a header. The lines below it are a table, of which only
 * that column is read. Without a header, each line is a list as nodes.h describes it. */
#pragma once

#include "daemon/config/config.h"

/* Gives `config`, which must have no nodes, those of the file at `path`. Each appears once. They are sorted,
 * because sinfo's order changes with the nodes' states. A file without nodes is an error. Returns 0, or
 * -errno with the file, line and cause in `error`; the nodes added before the error remain. */
int nodes_file_read(struct config *config, const char *path, char error[CONFIG_ERROR_BYTES]);
