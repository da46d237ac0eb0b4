/* Parses the list of a cluster's nodes, as in "node[01-64,70], login1:7400, [fd00::1]". */
#pragma once

#include "daemon/config/config.h"

/* Appends the nodes of `list` to `config`, in order. A node without a port gets config->port. Returns 0,
 * or -errno with `error` set; the nodes added before the error remain. */
int nodes_parse(struct config *config, const char *list, char error[CONFIG_ERROR_BYTES]);

/* Like nodes_parse, but skips the nodes that an earlier call with the same `*seen` has added, and those that
 * `list` repeats. `*seen` is a tsearch tree that starts as NULL. Free it with nodes_forget. */
int nodes_merge(struct config *config, const char *list, void **seen, char error[CONFIG_ERROR_BYTES]);

/* Frees the tree that nodes_merge has built, but not the nodes. Accepts NULL. */
void nodes_forget(void *seen);

/* Sorts the nodes by name, with node9 before node10. There must be at least one. */
void nodes_sort(struct config *config);

/* Frees the nodes of `config`, and leaves its list empty. */
void nodes_free(struct config *config);
