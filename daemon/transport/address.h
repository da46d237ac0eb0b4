/* A worker's address, as sockets and as messages hold it. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "peer.pb-c.h"

struct address {
    char host[64]; /* numeric; room for an IPv6 scope */
    uint16_t port;
};

struct address address_from_socket(const struct sockaddr_storage *socket);
bool address_to_socket(const struct address *address, struct sockaddr_storage *socket, socklen_t *length);

/* Accepts NULL. What is no address gives one that cannot be dialled. */
struct address address_from_message(const Pb__Address *message);
/* Borrows from `address`. */
Pb__Address address_to_message(const struct address *address);

/* "node2:7470", or "[fd00::2]:7470". */
void address_print(const char *host, uint16_t port, char *text, size_t size);
