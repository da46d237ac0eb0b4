/* Protobuf messages over a Unix stream socket, each with a length before it and at most one descriptor. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "proto/base/base.h"

/* Covers the messages in control.proto and the layout of the board. */
#define SOCKET_VERSION 1

#define REQUEST_BYTES_MAX (4 * KIB)
#define REPLY_BYTES_MAX (64 * MIB)

struct frame;

/* No operation blocks. A caller that gets -EAGAIN polls `fd` and tries again. */
struct channel {
    int fd;
    size_t incoming_limit;
    struct frame *incoming;
    struct frame *outgoing; /* oldest first */
};

/* Takes `fd`. */
void channel_open(struct channel *channel, int fd, size_t incoming_limit);
void channel_close(struct channel *channel);

/* Queues a message, with a duplicate of `passed_fd` unless that is -1. */
int channel_queue(struct channel *channel, const ProtobufCMessage *message, int passed_fd);

/* Returns 0 once the queue is empty. */
int channel_flush(struct channel *channel);

/* Sets `message`, and `passed_fd` to its descriptor or -1; the caller frees both. -ECONNRESET at the end
 * of the stream, -EMSGSIZE or -EBADMSG if it holds something else. */
int channel_receive(struct channel *channel, const ProtobufCMessageDescriptor *type, void *message,
                    int *passed_fd);

static inline void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

static inline void message_free_cleanup(void *variable)
{
    message_free(*(void **)variable);
}
