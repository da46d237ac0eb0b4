/* A network namespace that hides private daemons' ports from this machine's other users. */
#pragma once

/* Descriptors of namespaces, or -1 where the caller's own serves. */
struct network {
    int user, net;
};

#define NETWORK_SHARED ((struct network){.user = -1, .net = -1})

/* Makes a namespace with its loopback device up, and stays outside it. Returns 0, or -errno if this user
 * may not, and then `network` is the shared one. */
int network_open(struct network *network);
void network_cleanup(const struct network *network);

/* Moves this process in. Returns 0 or -errno. */
int network_enter(const struct network *network);
