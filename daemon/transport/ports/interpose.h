/* Interposes libc and libucs functions that UCX calls. The dynamic linker finds the program's definitions
 * before a library's.
 *
 * The replacements run the handshake on every TCP connection, tell UCX which of a device's addresses to
 * use, and keep UCX from aborting when a peer disappears. */
#pragma once

#include <sys/epoll.h>

#include "daemon/transport/host/device.h"

#define INTERPOSED __attribute__((visibility("default"), used))

/* Looks up UCX's own functions and starts the helper threads. Call it before creating a worker. Copies
 * both arguments. Returns 0 or -errno, and logs an error if UCX lacks one of the functions. */
int interpose_start(const struct identity *self, const struct devices *own_devices);

/* What the calling thread is doing with UCX. */
enum interpose_mode {
    INTERPOSE_RUNNING,
    /* Creating a worker, whose listening sockets become the daemon's ports. */
    INTERPOSE_STARTING,
    /* Creating a throwaway worker and dialling from it, to see which interposed functions UCX calls. Its
     * sockets never listen, and its dial fails before a packet is sent. */
    INTERPOSE_PROBING,
};

/* Sets the calling thread's mode. The default is INTERPOSE_RUNNING. */
void interpose_set_mode(enum interpose_mode mode);

/* Call it in INTERPOSE_PROBING, after the dial. Returns 0 if UCX called the interposed functions that the
 * handshake needs. Otherwise logs the one that it bypassed, and returns -ENOTSUP. */
int interpose_check_probe(void);

/* Starts accepting connections. Call it once, after creating the last worker. Returns 0 or -errno. */
int interpose_serve_ports(void);

/* The source address for this thread's next connections. It points into the worker that the thread runs. */
extern _Thread_local const struct sockaddr_storage *interpose_dial_source;

/* libc's epoll_ctl, bypassing the interposed one. */
extern __typeof__(epoll_ctl) *real_epoll_ctl;
