/* [limits], and the [user NAME] sections. The keys of user_section fill the user that was added last. */
#pragma once

#include "daemon/config/config.h"

/* The user starts with what [limits] gives. */
int user_add(struct config *config, const char *name, char error[CONFIG_ERROR_BYTES]);

void user_print(const struct user *user, FILE *file);
