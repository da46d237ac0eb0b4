/* Finds out whether the daemon is older than its files: its executable and its configuration. */
#pragma once

#include "daemon/config/file/diff.h"

/* Returns the path that the daemon was started by, if that now leads to another file or to none. Otherwise
 * returns NULL. The path lasts as long as the process. */
const char *staleness_replaced_executable(void);

/* Loads the configuration as a reload would, but applies nothing. Lists the keys that differ from `running`,
 * by when they would take effect. Blocks as a reload does. Returns 0, or -errno with `error` set. */
int staleness_compare_config(const struct config *running, struct changes *at_reload,
                             struct changes *at_restart, char error[CONFIG_ERROR_BYTES]);
