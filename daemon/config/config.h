/* The daemon's settings, read from colld.conf. */
#pragma once

#include <stdio.h>

#include "proto/base/base.h"

#define CONFIG_DEFAULT_PATH "/etc/colld/colld.conf"
#define CONFIG_ERROR_BYTES 512
#define NODES_MAX 16384
#define NODE_NAME_BYTES 128 /* with the terminator */

struct node {
    char *name; /* what peers and messages call it: the host, with ":port" unless that is the cluster's */
    char *host; /* a host name in lower case, or an address */
    uint16_t port;
};

struct config {
    /* [daemon] */
    uint32_t workers;
    bool lending;

    /* [cluster]; with no nodes, the daemon opens no network port */
    struct node *nodes;
    uint32_t node_count;
    uint16_t port;
    uint16_t data_port_low, data_port_high; /* both 0 for "any" */
    char *device; /* NULL for the one that has this node's address */
    char *key_file;
    int64_t peer_timeout; /* nanoseconds */
};

/* Reads `path`; if that is NULL, the default file if there is one. On failure, `error` gives the file,
 * the line and the cause. */
int config_load(const char *path, struct config **out, char error[CONFIG_ERROR_BYTES]);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* Prints the settings in effect, as a file that reads back to the same. */
void config_print(const struct config *config, FILE *file);
