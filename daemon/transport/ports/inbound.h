/* The daemon's TCP ports. A thread of its own accepts each caller and runs the handshake, and UCX gets only
 * the sockets of those that have proved the key.
 *
 * UCX makes a port's socket, but does not get to poll it or accept from it. It polls a pipe instead, through
 * which the admitted sockets come. guards.c routes UCX's calls here.
 *
 * The thread that makes the workers calls everything but inbound_take, and inbound_start last. */
#pragma once

#include "daemon/config/identity.h"

/* Notes one of UCX's sockets as a port. Returns 0 or -errno. */
int inbound_add_port(int fd);
/* For a socket that UCX is closing. Ignores any but a port's. */
void inbound_remove_port(int fd);

/* The descriptor that UCX is to poll in place of a port's, or -1 if that is no port. */
int inbound_pipe_of(int port_fd);

/* In place of accept(), on any thread: an admitted socket, which the caller then owns, or -1. */
int inbound_take(int port_fd);

/* Checks that UCX has ports, and polls them and accepts from them only through the functions here. It waits
 * for UCX's thread. Returns NULL if so, and otherwise the function whose stand-in UCX has not called. */
const char *inbound_find_bypass(void);

/* Serves the ports until the process ends, and borrows `self` for as long. Returns 0 or -errno. */
int inbound_start(const struct identity *self);
