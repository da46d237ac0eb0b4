/* The nftables rules that keep strangers from the daemon's ports. */
#pragma once

#include "daemon/config/config.h"

/* Prints this node's rules, for "nft -f". `name` is --name and `user` is the daemon's; either may be NULL.
 * Blocks while it looks the nodes up. A node that cannot be looked up gets a warning, and is no failure.
 * Returns 0 or -errno. On failure it logs why and has printed nothing. */
int firewall_print(const struct config *config, const char *name, const char *user, FILE *file);
