/* The first messages on an endpoint. Each worker sends a hello that says who it is, with a fresh nonce, and
 * answers the other's with a keyed hash of both. Over TCP the handshake has proved the key already, but an
 * endpoint that RDMA's connection manager made has had no handshake. */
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

/* Who a worker is. */
struct introduction {
    char node[NODE_NAME_BYTES];
    uint64_t incarnation, node_table;
    uint32_t worker;
    struct address address;
};

void hello_write(struct hello *hello, const struct introduction *self);

/* Keeps the bytes and reads them. Returns NULL, or what is wrong. */
const char *hello_read(struct hello *hello, const void *bytes, size_t length, struct introduction *peer);

/* The order of the hellos tells the two proofs apart, so that neither can be sent back. */
void hello_prove(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 uint8_t proof[PROOF_BYTES]);
bool hello_check(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 const void *proof, size_t length);
