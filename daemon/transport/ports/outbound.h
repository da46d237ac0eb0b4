/* The TCP connections that UCX dials. A thread of its own runs the handshake on each, so that whatever
 * answers at a peer's address must prove the key too.
 *
 * UCX dials without blocking, and then waits in epoll for the socket to become writable. Its request to epoll
 * is held back until the handshake is over, so it sees only a connection that is slow to open, or that fails.
 * guards.c routes UCX's calls here. Any thread may call these functions. */
#pragma once

#include <sys/epoll.h>

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"

/* Before the first dial. Borrows `self` until the process ends. Returns 0 or -errno. */
int outbound_start(const struct identity *self);

/* In place of connect(), for a socket that does not block. Returns 0 if the dial has begun, or -errno. There
 * is no deadline: the dial lasts until it succeeds, fails, or is forgotten. */
int outbound_dial(int fd, const struct sockaddr *to);

/* In place of epoll_ctl(). Returns false, having done nothing, unless `fd` is being dialled. */
bool outbound_defer_poll(int epoll, int operation, int fd, const struct epoll_event *event);

/* Before a socket is closed. Ignores any that is not being dialled. */
void outbound_forget(int fd);

/* Why the last dial to an address has failed, or NULL. UCX itself sees each failure only as a reset. The
 * sentence lasts as long as the process. */
const char *outbound_failure(const struct address *to);
