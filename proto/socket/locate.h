/* Where the daemon's socket is. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <sys/un.h>

#define SYSTEM_SOCKET "/run/colld/colld.sock"

/* Fills `address` from `path`. Returns 0 or -ENAMETOOLONG. */
int socket_address(const char *path, struct sockaddr_un *address);

/* The socket under $XDG_RUNTIME_DIR. Returns 0, or -ENOENT if that is not set. */
int socket_user_path(char path[PATH_MAX]);

/* Connects to `chosen`; if that is NULL, to $COLLD_SOCKET; if that is unset, to the system's socket and
 * then the user's. Returns a descriptor or -errno, and sets `path` to the one that this concerns. */
int socket_connect(const char *chosen, char path[PATH_MAX]);

/* Writes the message for an error from socket_connect, with advice where there is any. */
void socket_explain(int error, const char *path, char *text, size_t size);
