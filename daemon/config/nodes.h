/* Parses the list of a cluster's nodes, as in "node[01-64,70], login1:7400, [fd00::1]". */
#pragma once

#include "daemon/config/config.h"

/* Appends the nodes of `list` to `config`, in order. A node without a port gets config->port. Returns 0,
 * or -errno with `error` set; the nodes added before the error remain. */
int nodes_parse(struct config *config, const char *list, char error[CONFIG_ERROR_BYTES]);

/* Frees the nodes of `config`, and leaves its list empty. */
void nodes_free(struct config *config);
