/* Which of the configured nodes this daemon is, and the key that proves it. */
#pragma once

#include <net/if.h>
#include <sys/socket.h>

#include "daemon/config/config.h"
#include "proto/base/key.h"

struct identity {
    char name[NODE_NAME_BYTES];
    uint32_t node; /* index into config->nodes */

    /* Set only in a cluster. */
    struct sockaddr_storage address; /* with the service port */
    char interface[IF_NAMESIZE]; /* that has the address */
    uint8_t key[KEY_BYTES];
};

/* `name` is --name or NULL. With no cluster, this is node 0 and is called `name` or by its host name. */
int identity_find(const struct config *config, const char *name, struct identity *identity,
                  char error[CONFIG_ERROR_BYTES]);

/* The same, but for the key. */
int identity_locate(const struct config *config, const char *name, struct identity *identity,
                    char error[CONFIG_ERROR_BYTES]);

/* Whether its address is 127.x.x.x or ::1. Then every node of its cluster is on this machine. */
bool identity_is_on_loopback(const struct identity *identity);

/* Looks up a node's address, with its service port. Blocks. Returns 0 or a getaddrinfo error. */
int node_resolve(const struct node *node, struct sockaddr_storage *address);
