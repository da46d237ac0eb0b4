/* Conversions of addresses. */
#include "daemon/transport/host/address.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

struct address address_from_socket(const struct sockaddr_storage *socket)
{
    /* The port is at the same place in both families. */
    struct address address = {.port = ntohs(((const struct sockaddr_in *)socket)->sin_port)};
    getnameinfo((const struct sockaddr *)socket, sizeof(*socket), address.host, sizeof(address.host), NULL, 0,
                NI_NUMERICHOST);
    return address;
}

struct address address_of_local_end(int fd)
{
    struct sockaddr_storage end = {0};
    getsockname(fd, (struct sockaddr *)&end, &(socklen_t){sizeof(end)});
    return end.ss_family == AF_INET || end.ss_family == AF_INET6 ? address_from_socket(&end)
                                                                 : (struct address){0};
}

bool address_to_socket(const struct address *address, struct sockaddr_storage *socket, socklen_t *length)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(address->host, NULL, &hints, &found) != 0)
        return false;

    *socket = (struct sockaddr_storage){0};
    *length = found->ai_addrlen;
    memcpy(socket, found->ai_addr, found->ai_addrlen);
    ((struct sockaddr_in *)socket)->sin_port = htons(address->port);
    freeaddrinfo(found);
    return true;
}

struct address address_from_message(const Pb__Address *message)
{
    struct address address = {0};
    if (message) {
        snprintf(address.host, sizeof(address.host), "%s", message->host);
        address.port = (uint16_t)message->port;
    }
    return address;
}

Pb__Address address_to_message(const struct address *address)
{
    Pb__Address message = PB__ADDRESS__INIT;
    message.host = (char *)address->host;
    message.port = address->port;
    return message;
}

void address_print(const char *host, uint16_t port, char *text, size_t size)
{
    const bool bracketed = strchr(host, ':');
    snprintf(text, size, "%s%s%s:%u", bracketed ? "[" : "", host, bracketed ? "]" : "", port);
}
