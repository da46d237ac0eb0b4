/* Makes cluster keys. */
#pragma once

/* Writes a new key to a new file that only its owner can read. Returns 0 or -errno. */
int key_create(const char *path);
