/* Outgoing TCP connections. A separate thread runs the handshake on each, so that whatever answers at a
 * peer's address must also prove that it holds the cluster key.
 *
 * UCX connects without blocking, and then waits in epoll for the socket to become writable. Its epoll_ctl
 * call is deferred until the handshake ends, so UCX sees only a slow or failed connect. interpose.c redirects
 * UCX's calls here. Any thread may call these functions. */
#pragma once

#include <sys/epoll.h>

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"

#define NOTHING_LISTENS "nothing listens there"

/* Starts the thread. Call it before the first dial. Borrows `self` until the process ends. Returns 0 or
 * -errno. */
int outbound_start(const struct identity *self);

/* Replaces connect() for a non-blocking socket. Returns 0 if the dial has begun, or -errno. There is no
 * timeout: the dial lasts until it succeeds or fails, or until outbound_forget. */
int outbound_dial(int fd, const struct sockaddr *to);

/* If `fd` is being dialled, records an epoll_ctl() call for later and returns true. Otherwise returns
 * false. */
bool outbound_defer_poll(int epoll, int operation, int fd, const struct epoll_event *event);

/* Cancels the dial on `fd`, if there is one. Call it before closing a socket. */
void outbound_forget(int fd);

/* Returns why the last dial to an address failed, or NULL. UCX itself sees every failure as a reset. The
 * message lasts as long as the process. */
const char *outbound_failure(const struct address *to);
