/* Remembers the recent callers that proved the cluster key but are not in the node table, for "collctl
 * doctor". Any thread may call these functions. */
#pragma once

#include "daemon/config/node_table.h"

#define UNLISTED_MAX 16

struct unlisted_caller {
    char node[NODE_NAME_BYTES];
    int64_t called; /* the time of its latest call */
};

/* Records that `node` has just called. With no room left, it replaces the caller that called longest ago. */
void unlisted_note(const char *node);

/* Copies the callers of the last 10 minutes that `table` still lacks. Returns their number. */
size_t unlisted_read(const struct node_table *table, struct unlisted_caller out[UNLISTED_MAX]);
