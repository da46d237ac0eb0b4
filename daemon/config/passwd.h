/* Looks up the system's users and groups, by name or by number. */
#pragma once

#include "daemon/config/config.h"

/* Converts a login name or a number to a uid. A number need not have an account. A name may block on a
 * network lookup. Returns 0, or -EINVAL with `error` set. */
int uid_find(const char *name, uid_t *uid, char error[CONFIG_ERROR_BYTES]);

/* Like uid_find, for a group. */
int gid_find(const char *name, gid_t *gid, char error[CONFIG_ERROR_BYTES]);
