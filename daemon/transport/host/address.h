/* A numeric host and port, and conversions to and from socket addresses and protobuf messages. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "peer.pb-c.h"

struct address {
    char host[64]; /* numeric; room for an IPv6 scope */
    uint16_t port;
};

/* Returns the length of an IPv4 or IPv6 socket address. */
static inline socklen_t socket_address_bytes(const struct sockaddr *socket)
{
    return socket->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

/* Converts an IPv4 or IPv6 socket address. */
struct address address_from_socket(const struct sockaddr_storage *socket);

/* Returns a socket's local address. The port is 0 if it was never bound or connected, or is not an IP
 * socket. */
struct address address_of_local_end(int fd);

/* Converts to a socket address, without a DNS lookup. Returns false if the host is not a numeric address. */
bool address_to_socket(const struct address *address, struct sockaddr_storage *socket, socklen_t *length);

/* Converts a message without validating it. NULL or a malformed host gives an address that cannot be
 * dialled. */
struct address address_from_message(const Pb__Address *message);
/* Returns a message that points into `address`. */
Pb__Address address_to_message(const struct address *address);

/* Formats a host and port as "node2:7470" or "[fd00::2]:7470". */
void address_print(const char *host, uint16_t port, char *text, size_t size);
