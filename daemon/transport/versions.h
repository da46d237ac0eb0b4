/* What two daemons must have in common to talk, and the words for it when they do not. */
#pragma once

#include <stdint.h>

/* Covers peer.proto and the packets of calls. */
#define PEER_VERSION 6

/* These return NULL if the peer's is this daemon's too. A sentence lasts as long as the process. */
const char *versions_check_protocol(uint32_t protocol);
const char *versions_check_ucx(uint32_t release);
