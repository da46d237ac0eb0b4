/* The first messages on an endpoint. */
#include "daemon/transport/links/hello.h"

#include <sodium.h>
#include <string.h>

#include "daemon/util/text.h"
#include "proto/socket/channel.h"

_Static_assert(KEY_BYTES == crypto_auth_KEYBYTES && PROOF_BYTES == crypto_auth_BYTES, "libsodium's sizes");

void hello_write(struct hello *hello, const struct introduction *self)
{
    uint8_t nonce[24];
    randombytes_buf(nonce, sizeof(nonce));

    Pb__Address address = address_to_message(&self->address);
    Pb__Hello message = PB__HELLO__INIT;
    message.node = (char *)self->node;
    message.incarnation = self->incarnation;
    message.node_table = self->node_table;
    message.worker = self->worker;
    message.nonce = (ProtobufCBinaryData){sizeof(nonce), nonce};
    message.address = &address;
    hello->length = pb__hello__pack(&message, hello->bytes);
}

const char *hello_read(struct hello *hello, const void *bytes, size_t length, struct introduction *peer)
{
    CLEANUP(message_free)
    Pb__Hello *message = length <= HELLO_BYTES_MAX ? pb__hello__unpack(NULL, length, bytes) : NULL;
    if (!message || !*message->node || strlen(message->node) >= NODE_NAME_BYTES ||
        !text_is_plain(message->node))
        return WRONG_PROTOCOL;

    *peer = (struct introduction){.incarnation = message->incarnation,
                                  .node_table = message->node_table,
                                  .worker = message->worker,
                                  .address = address_from_message(message->address)};
    memcpy(peer->node, message->node, strlen(message->node));
    hello->length = length;
    memcpy(hello->bytes, bytes, length);
    return NULL;
}

void hello_prove(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 uint8_t proof[PROOF_BYTES])
{
    uint8_t digests[2][crypto_generichash_BYTES];
    crypto_generichash(digests[0], sizeof(digests[0]), prover->bytes, prover->length, NULL, 0);
    crypto_generichash(digests[1], sizeof(digests[1]), checker->bytes, checker->length, NULL, 0);
    crypto_auth(proof, (const uint8_t *)digests, sizeof(digests), key);
}

bool hello_check(const struct hello *prover, const struct hello *checker, const uint8_t key[KEY_BYTES],
                 const void *proof, size_t length)
{
    uint8_t expected[PROOF_BYTES];
    hello_prove(prover, checker, key, expected);
    return length == PROOF_BYTES && crypto_verify_32(proof, expected) == 0;
}
