/* Reads the cluster's key, from its file or from the service manager's copy of that. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/key.h"

int key_file_read(const char *path, uint8_t key[KEY_BYTES], char error[CONFIG_ERROR_BYTES]);
