/* Reads the cluster key, from its file or from the copy that systemd passes as a credential. */
#pragma once

#include "daemon/config/config.h"
#include "proto/base/key.h"

/* Reads the key at `path`. Rejects a file that every user may read or write. Returns 0, or -EINVAL with
 * `error` set. */
int key_file_read(const char *path, uint8_t key[KEY_BYTES], char error[CONFIG_ERROR_BYTES]);
