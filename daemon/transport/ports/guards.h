/* Stand-ins for functions that UCX calls. UCX reaches them through the dynamic linker, which finds the
 * program's own before a library's. They put the handshake in front of every TCP connection, tell UCX which
 * of a device's addresses to use, and keep it from aborting when a peer goes. */
#pragma once

#include <sys/epoll.h>

#include "daemon/transport/host/device.h"

/* Before the first worker. Copies both arguments. Logs a UCX that lacks one of the functions. Returns 0 or
 * -errno. */
int guards_start(const struct identity *self, const struct devices *own_devices);

/* What the calling thread is having UCX do. */
enum guards_mode {
    GUARDS_RUNNING,
    /* Make a worker, whose listening sockets become the daemon's ports. */
    GUARDS_STARTING,
    /* Make a worker, dial from it and destroy it, only to show which stand-ins it calls. Its sockets never
     * listen, and its dial fails before a packet is sent. */
    GUARDS_PROBING,
};

void guards_set_mode(enum guards_mode mode);

/* While probing, after the dial. Logs a stand-in that UCX has bypassed, and returns -ENOTSUP; or returns 0.
 */
int guards_check_probe(void);

/* Once, after the last worker: callers are served from now on. Returns 0 or -errno. */
int guards_serve_ports(void);

/* The address from which the calling thread's next dials come. It belongs to the worker that the thread runs.
 */
extern _Thread_local const struct sockaddr_storage *guards_dial_source;

/* The C library's own. */
extern __typeof__(epoll_ctl) *real_epoll_ctl;
