/* A network namespace that hides private daemons' ports from this machine's other users. */
#pragma once

/* Namespace descriptors. -1 means that the caller's own namespace is used. */
struct network {
    int user, net;
};

#define NETWORK_SHARED ((struct network){.user = -1, .net = -1})

/* Creates a network namespace with its loopback device up, without entering it. Returns 0, or -errno if
 * this user may not, in which case network_enter does nothing. */
int network_open(struct network *network);

/* Closes the descriptors. */
void network_cleanup(const struct network *network);

/* Moves the calling process into the namespaces. Returns 0 or -errno. */
int network_enter(const struct network *network);
