/* The daemons' configuration. */
#pragma once

#include "daemon/config/config.h"

/* A file in memory. Returns its descriptor. */
#define FILE_PATH_BYTES 32
int settings_file(const void *bytes, size_t size, char path[FILE_PATH_BYTES]);

/* Returns a valid configuration that the input chooses. */
struct config *settings_draw(bool cluster);
