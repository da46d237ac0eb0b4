/* Generates nftables rules that close the daemon's ports to other hosts and users, as a defence in
 * addition to the cluster's key.
 *
 * The receiver can tell which host a connection comes from, but only the sender can tell which user. So
 * each node accepts only the cluster's hosts, and stops its own other users from connecting to any of
 * them. Only SYN packets are filtered, which needs no connection tracking and does not affect replies to
 * other traffic. */
#pragma once

#include "daemon/config/config.h"

/* Prints this node's rules, for "nft -f". `name` is --name and `user` is the daemon's user; either may be
 * NULL. Blocks while it resolves the nodes. An unresolved node causes a warning, and rules that accept
 * every host. Returns 0, or -errno after logging why and printing nothing. */
int firewall_print(const struct config *config, const char *name, const char *user, FILE *file);
