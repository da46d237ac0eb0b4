/* Reads colld.conf, and prints settings in its format. */
#pragma once

#include "daemon/config/config.h"

/* Loads `path` into a new config, which the caller frees. If `path` is NULL, loads the default file, or
 * uses the defaults if that does not exist. Returns 0, or -errno with the file, line and cause in `error`. */
int config_load(const char *path, struct config **out, char error[CONFIG_ERROR_BYTES]);

/* Prints every setting in colld.conf's format. Loading the output gives the same settings. A value that
 * another key gave, as nodes_file gives nodes, is printed as a comment. */
void config_print(const struct config *config, FILE *file);
