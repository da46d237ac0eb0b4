/* The system's users and groups, by name or by number. */
#pragma once

#include "daemon/config/config.h"

/* A number need not have an account. A name may be looked up over the network, so both can block. */
int uid_find(const char *name, uid_t *uid, char error[CONFIG_ERROR_BYTES]);
int gid_find(const char *name, gid_t *gid, char error[CONFIG_ERROR_BYTES]);
