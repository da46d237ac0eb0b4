/* The Unix socket that clients connect to: the service manager's if it passed one, or else our own. */
#pragma once

#include "daemon/clients/client.h"

struct listener;

/* `path` may be NULL for the default. Logs a failure. */
int listener_new(struct clients *clients, const char *path, struct listener **out);
void listener_free(struct listener *listener);

const char *listener_path(const struct listener *listener);
