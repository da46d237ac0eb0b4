/* What two daemons must have in common to talk, and the words for it when they do not. */
#pragma once

#include <stdint.h>

/* Covers the handshake, peer.proto and the packets of calls. */
#define PEER_VERSION 7

#define WRONG_KEY "it has another cluster key"
#define WRONG_PROTOCOL "it does not speak colld's protocol"

/* Takes a peer's PEER_VERSION and ucx_release(). Returns NULL if both are this daemon's too, and otherwise a
 * sentence that lasts as long as the process. */
const char *versions_check(uint32_t protocol, uint32_t ucx);
