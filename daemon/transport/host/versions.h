/* The versions that two daemons must share, and the error messages for a mismatch. */
#pragma once

#include <stdint.h>

/* Covers the handshake, peer.proto and the packets of calls. */
#define PEER_VERSION 12

#define WRONG_KEY "it has another cluster key"
#define WRONG_PROTOCOL "it does not speak colld's protocol"

/* Compares a peer's PEER_VERSION and ucx_release() with this daemon's. Returns NULL if both match, or else
 * a message that lasts as long as the process. Any thread may call it. */
const char *versions_check(uint32_t protocol, uint32_t ucx);
