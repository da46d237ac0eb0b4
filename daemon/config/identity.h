/* Finds which of the configured nodes this daemon is, and loads the cluster key that authenticates it. */
#pragma once

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/socket.h>

#include "daemon/config/config.h"
#include "proto/base/key.h"

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

struct identity {
    char name[NODE_NAME_BYTES];
    uint32_t node; /* index into config->nodes */

    /* Set only in a cluster. */
    struct sockaddr_storage address; /* with the service port */
    char interface[IF_NAMESIZE]; /* the interface that has the address */
    uint8_t key[KEY_BYTES];
};

/* Finds this daemon's node and reads the cluster key. `name` is --name, or NULL. Without a cluster, this
 * is node 0, named `name` or else the host name. May block on DNS. Returns 0, or -EINVAL with `error` set. */
int identity_find(const struct config *config, const char *name, struct identity *identity,
                  char error[CONFIG_ERROR_BYTES]);

/* Like identity_find, but does not read the key. */
int identity_locate(const struct config *config, const char *name, struct identity *identity,
                    char error[CONFIG_ERROR_BYTES]);

/* Returns true if the address is 127.x.x.x or ::1. Every node of the cluster is then on this machine. */
bool identity_is_on_loopback(const struct identity *identity);

/* Looks up a node's address, with its service port. Blocks. Returns 0 or a getaddrinfo error. */
int node_resolve(const struct node *node, struct sockaddr_storage *address);
