/* Incoming TCP connections. A separate thread accepts each one and runs the handshake. UCX gets only the
 * sockets whose peers have proved that they hold the cluster key.
 *
 * UCX creates each listening socket, but never polls it or accepts from it. It polls a pipe instead, which
 * delivers the authenticated sockets. interpose.c redirects UCX's calls here.
 *
 * All functions but inbound_take are for the thread that creates the workers, which calls inbound_start
 * last. */
#pragma once

#include "daemon/config/identity.h"

/* Registers a socket that UCX is about to listen on. UCX still owns it. Returns 0 or -errno. */
int inbound_add_port(int fd);

/* Unregisters a socket that UCX is closing. Ignores one that is not registered. */
void inbound_remove_port(int fd);

/* Returns the pipe that UCX must poll instead of `port_fd`, or -1 if that is not a registered port. */
int inbound_pipe_of(int port_fd);

/* Replaces accept(). Returns an authenticated socket, which the caller then owns, or -1. Any thread may
 * call it. */
int inbound_take(int port_fd);

/* Checks that UCX listens, polls and accepts through this module. Waits up to 5 seconds for UCX's thread.
 * Returns NULL if it does, or else the name of the interposed function that UCX bypassed. */
const char *inbound_find_bypass(void);

/* Starts the accepting thread. Borrows `self` until the process ends. Returns 0 or -errno. */
int inbound_start(const struct identity *self);
