/* Reads colld.conf, and prints settings in its format. */
#pragma once

#include "daemon/config/config.h"

/* Reads `path`. If that is NULL, reads the default file, or takes the defaults if there is none. Returns 0 or
 * -errno. On failure, `error` gives the file, the line and the cause. */
int config_load(const char *path, struct config **out, char error[CONFIG_ERROR_BYTES]);

/* Prints the settings in effect, as a file that reads back to the same. */
void config_print(const struct config *config, FILE *file);
