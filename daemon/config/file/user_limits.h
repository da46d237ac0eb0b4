/* [limits], and the [user NAME] sections. The keys of user_section fill the user that was added last. */
#pragma once

#include "daemon/config/config.h"

/* Appends a user, whose limits start as a copy of [limits]. `name` is a login name or a uid. Returns 0, or
 * -errno with `error` set. */
int user_add(struct config *config, const char *name, char error[CONFIG_ERROR_BYTES]);

/* Prints the user as a section of colld.conf. */
void user_print(const struct user *user, FILE *file);
