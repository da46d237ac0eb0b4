/* The handshake that opens every TCP connection between daemons, before UCX may read or write it.
 *
 *     0. dialler -> acceptor    greeting, tag
 *     1. acceptor -> dialler    greeting, tag
 *     2. dialler -> acceptor    tag
 *     3. acceptor -> dialler    tag
 *
 * A tag is an HMAC, under the cluster's key, of the message's number, the addresses and ports of both ends,
 * and the greetings so far. Each greeting has a fresh nonce. So a recorded tag fits no other connection, and
 * neither does one that a third host passes on.
 *
 * Message 1 proves the acceptor, and message 2 the dialler. The tag of message 0 lets the acceptor refuse a
 * stranger at once. Message 3 tells the dialler that it has been admitted: until then it can dial again
 * without UCX noticing.
 *
 * An acceptor that refuses a greeting still sends its own, so that both ends can name the cause. Every
 * version of colld must therefore keep the layout of messages 0 and 1. */
#pragma once

#include <netinet/in.h>

#include "daemon/config/identity.h"

#define HANDSHAKE_TAG_BYTES 32

struct greeting {
    char magic[8];
    uint32_t protocol, ucx; /* PEER_VERSION and ucx_release(), in network order */
    char node[128];
    uint8_t nonce[32];
};

enum role {
    DIALLER,
    ACCEPTOR,
    ROLES,
};

/* What a tag covers. It has no padding. */
struct transcript {
    uint32_t message; /* the number of the one under way, in network order */
    struct in6_addr hosts[ROLES]; /* an IPv4 address is in the first four bytes */
    in_port_t ports[ROLES];
    struct greeting greetings[ROLES];
};

struct handshake {
    const struct identity *self;
    int fd;
    struct sockaddr_storage remote;
    enum role role;
    unsigned message;
    struct transcript transcript;
    uint8_t inbox[sizeof(struct greeting) + HANDSHAKE_TAG_BYTES];
    size_t received; /* of the message under way */
    const char *refusal; /* lasts as long as the process */
};

enum handshake_state {
    HANDSHAKE_WAITING, /* until the socket is readable */
    HANDSHAKE_PROVED,
    HANDSHAKE_REFUSED, /* `refusal` says why */
    HANDSHAKE_CUT, /* the other end has hung up */
};

/* Initializes a handshake, without sending or receiving. Borrows `self` and `fd`, a connected TCP socket. */
void handshake_begin(struct handshake *handshake, const struct identity *self, int fd, enum role role);

/* Sends and receives as far as it can without blocking, and never reads past the handshake's last byte. Logs
 * a refusal. Call it again only after HANDSHAKE_WAITING. */
enum handshake_state handshake_advance(struct handshake *handshake);

/* Returns true once both greetings have been exchanged, and the peer's had a valid tag. */
static inline bool handshake_is_greeted(const struct handshake *handshake)
{
    return handshake->message > 1;
}

/* Logs why the peer is being refused. Warnings are rate-limited, and the other lines go to the debug
 * level. */
void handshake_log_refusal(const struct handshake *handshake, const char *why);
