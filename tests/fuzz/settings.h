/* The daemons' configuration. */
#pragma once

#include "daemon/config/config.h"

/* A file in memory. Returns its descriptor. */
#define FILE_PATH_BYTES 32
int settings_file(const void *bytes, size_t size, char path[FILE_PATH_BYTES]);

/* A sound one, of the input's choice. With more than one node it is a cluster's. */
struct config *settings_draw(uint32_t nodes);
