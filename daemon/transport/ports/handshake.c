/* The handshake that opens every TCP connection between daemons. */
#include "daemon/transport/ports/handshake.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "daemon/transport/host/address.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/transport/host/versions.h"
#include "daemon/util/log.h"
#include "daemon/util/text.h"
#include "proto/base/clock.h"

#define MAGIC "colld\r\n"
#define MESSAGES 4
#define QUIET_TIME (10 * SECOND)

_Static_assert(KEY_BYTES == crypto_auth_KEYBYTES && HANDSHAKE_TAG_BYTES == crypto_auth_BYTES, "libsodium's");
_Static_assert(NODE_NAME_BYTES <= sizeof(((struct greeting *)0)->node), "a greeting holds a whole name");

static enum role other_role(const struct handshake *handshake)
{
    return handshake->role == DIALLER ? ACCEPTOR : DIALLER;
}

static void note_end(struct transcript *transcript, enum role role, const struct sockaddr_storage *end)
{
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    memcpy(&ipv4, end, sizeof(ipv4));
    memcpy(&ipv6, end, sizeof(ipv6));

    transcript->ports[role] = ipv4.sin_port;
    if (end->ss_family == AF_INET)
        memcpy(&transcript->hosts[role], &ipv4.sin_addr, sizeof(ipv4.sin_addr));
    else
        transcript->hosts[role] = ipv6.sin6_addr;
}

void handshake_begin(struct handshake *handshake, const struct identity *self, int fd, enum role role)
{
    struct sockaddr_storage local = {0};

    *handshake = (struct handshake){.self = self, .fd = fd, .role = role};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
    getpeername(fd, (struct sockaddr *)&handshake->remote, &(socklen_t){sizeof(handshake->remote)});
    note_end(&handshake->transcript, role, &local);
    note_end(&handshake->transcript, other_role(handshake), &handshake->remote);
}

static size_t greeting_bytes(const struct handshake *handshake)
{
    return handshake->message < ROLES ? sizeof(struct greeting) : 0;
}

static void make_tag(struct handshake *handshake, uint8_t tag[HANDSHAKE_TAG_BYTES])
{
    handshake->transcript.message = htonl(handshake->message);
    crypto_auth(tag, (const uint8_t *)&handshake->transcript, sizeof(struct transcript),
                handshake->self->key);
}

/* If `tagged` is false, the tag is zeros. The message is small enough to always fit the socket's buffer. */
static bool send_message(struct handshake *handshake, bool tagged)
{
    struct greeting *own = &handshake->transcript.greetings[handshake->role];
    uint8_t bytes[sizeof(handshake->inbox)] = {0};
    const size_t tag_at = greeting_bytes(handshake), length = tag_at + HANDSHAKE_TAG_BYTES;

    if (tag_at) {
        *own = (struct greeting){MAGIC, .protocol = htonl(PEER_VERSION), .ucx = htonl(ucx_release())};
        memcpy(own->node, handshake->self->name, strlen(handshake->self->name));
        randombytes_buf(own->nonce, sizeof(own->nonce));
        memcpy(bytes, own, sizeof(*own));
    }
    if (tagged)
        make_tag(handshake, bytes + tag_at);
    return send(handshake->fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)length;
}

static enum handshake_state refuse(struct handshake *handshake, const char *why)
{
    handshake->refusal = why;
    handshake_log_refusal(handshake, why);
    return HANDSHAKE_REFUSED;
}

/* Checks the tag before the versions, so that numbers from an unauthenticated peer never reach an error
 * message. */
static enum handshake_state check_message(struct handshake *handshake)
{
    struct greeting *theirs = &handshake->transcript.greetings[other_role(handshake)];
    uint8_t expected[HANDSHAKE_TAG_BYTES];

    memcpy(theirs, handshake->inbox, greeting_bytes(handshake));
    make_tag(handshake, expected);
    const bool has_key = crypto_verify_32(expected, handshake->inbox + greeting_bytes(handshake)) == 0;
    const char *wrong = has_key ? versions_check(ntohl(theirs->protocol), ntohl(theirs->ucx)) : WRONG_KEY;
    if (!wrong)
        return HANDSHAKE_PROVED;

    if (handshake->message == 0) {
        handshake->message++;
        send_message(handshake, has_key);
    }
    return refuse(handshake, wrong);
}

/* Here HANDSHAKE_PROVED means that one complete, valid message has arrived. */
static enum handshake_state receive_message(struct handshake *handshake)
{
    const size_t length = greeting_bytes(handshake) + HANDSHAKE_TAG_BYTES;
    const ssize_t got = recv(handshake->fd, handshake->inbox + handshake->received,
                             length - handshake->received, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? HANDSHAKE_WAITING : HANDSHAKE_CUT;

    handshake->received += (size_t)got;
    if (greeting_bytes(handshake) &&
        memcmp(handshake->inbox, MAGIC, MIN(handshake->received, sizeof(MAGIC))) != 0)
        return refuse(handshake, WRONG_PROTOCOL);
    if (handshake->received < length)
        return HANDSHAKE_WAITING;
    handshake->received = 0;
    return check_message(handshake);
}

enum handshake_state handshake_advance(struct handshake *handshake)
{
    for (; handshake->message < MESSAGES; handshake->message++) {
        enum handshake_state state;
        if (handshake->message % ROLES == handshake->role)
            state = send_message(handshake, true) ? HANDSHAKE_PROVED : HANDSHAKE_CUT;
        else
            state = receive_message(handshake);
        if (state != HANDSHAKE_PROVED)
            return state;
    }
    return HANDSHAKE_PROVED;
}

/* Peers with and without a name have separate rate limits, so that a port scan cannot hide a misconfigured
 * node. */
void handshake_log_refusal(const struct handshake *handshake, const char *why)
{
    static _Atomic int64_t quiet_until[2];

    const struct greeting *theirs = &handshake->transcript.greetings[other_role(handshake)];
    const bool named =
        *theirs->node && memchr(theirs->node, '\0', sizeof(theirs->node)) && text_is_plain(theirs->node);
    const bool quiet = clock_now() < quiet_until[named];
    if (!quiet)
        quiet_until[named] = clock_now() + QUIET_TIME;

    const struct address from = address_from_socket(&handshake->remote);
    const int priority = quiet ? LOG_DEBUG : LOG_WARNING;
    if (named)
        log_line(priority, "refusing node %s: %s (its address is %s)", theirs->node, why, from.host);
    else
        log_line(priority, "refusing a connection with %s: %s",
                 *from.host ? from.host : "a host that has gone", why);
}
