/* The Unix socket that clients connect to: the service manager's if it passed one, or else our own. */
#pragma once

#include "daemon/clients/client.h"

struct listener;

/* Starts accepting clients. `path` may be NULL for the default, and is ignored if the service manager
 * passed a socket. Returns 0 or -errno, and logs any failure but -ENOMEM. */
int listener_new(struct clients *clients, const char *path, struct listener **out);

/* Stops accepting, and removes the socket file if this daemon created it. Accepts NULL. */
void listener_free(struct listener *listener);

/* Returns the socket's path, which the listener owns. */
const char *listener_path(const struct listener *listener);
