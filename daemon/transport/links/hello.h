/* Identifies and authenticates the two ends of a UCP endpoint.
 *
 *     1. each end sends a hello: who it is, and a fresh nonce
 *     2. each end answers with a proof: an HMAC of both hellos under the cluster key
 *
 * Over TCP, the handshake in ports/ has already checked the key. An endpoint that the RDMA connection
 * manager made has had no such handshake. */
#pragma once

#include "daemon/config/identity.h"
#include "daemon/transport/host/address.h"
#include "daemon/transport/host/versions.h"

#define HELLO_BYTES_MAX 512
#define PROOF_BYTES 32

struct hello {
    size_t length;
    uint8_t bytes[HELLO_BYTES_MAX];
};

/* The identity that a worker announces in its hello. */
struct introduction {
    char node[NODE_NAME_BYTES];
    uint64_t incarnation, node_table;
    uint32_t worker;
    struct address address;
};

/* Encodes this worker's hello, with a fresh nonce. */
void hello_write(struct hello *hello, const struct introduction *self);

/* Parses a peer's hello into `peer`, and keeps its bytes in `hello`. Returns NULL, or a static error
 * message. */
const char *hello_read(struct hello *hello, const void *bytes, size_t length, struct introduction *peer);

/* Computes the proof that `prover` sends to `checker`. It depends on the order of the hellos, so a peer
 * cannot reflect a proof back to its sender. */
void hello_prove(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 uint8_t proof[PROOF_BYTES]);

/* Returns true if `proof` is the one that `prover` should have sent. Compares in constant time. */
bool hello_check(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 const void *proof, size_t length);
