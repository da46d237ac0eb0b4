/* The list of a cluster's nodes, as in "node[01-64,70], login1:7400, [fd00::1]". */
#pragma once

#include "daemon/config/config.h"

/* Adds the nodes of `list` to `config`, in order. Those that name no port get config->port. */
int nodes_parse(struct config *config, const char *list, char error[CONFIG_ERROR_BYTES]);
void nodes_free(struct config *config);
