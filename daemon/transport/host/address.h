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

/* The length of an IPv4 or IPv6 socket address. */
static inline socklen_t socket_address_bytes(const struct sockaddr *socket)
{
    return socket->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

struct address address_from_socket(const struct sockaddr_storage *socket);
/* What a socket is bound to. Its port is 0 if it has never been bound or connected, or is no TCP socket. */
struct address address_of_local_end(int fd);
bool address_to_socket(const struct address *address, struct sockaddr_storage *socket, socklen_t *length);

/* Accepts NULL. What is no address gives one that cannot be dialled. */
struct address address_from_message(const Pb__Address *message);
/* Borrows from `address`. */
Pb__Address address_to_message(const struct address *address);

/* "node2:7470", or "[fd00::2]:7470". */
void address_print(const char *host, uint16_t port, char *text, size_t size);
