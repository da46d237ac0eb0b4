/* Protobuf messages over a Unix stream socket, each with a length before it and at most one descriptor. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "proto/base/base.h"

/* The version of the messages in control.proto. */
#define SOCKET_VERSION 4
#define WORKERS_MAX 16 /* data threads, each with a doorbell */

/* How many peer timeouts a shrink may take beyond its own timeout. Its coordinator may be lost, and the
 * next one must then find out which other nodes are. */
#define SHRINK_PEER_TIMEOUTS 5

#define REQUEST_BYTES_MAX (4 * KIB)
#define REPLY_BYTES_MAX (64 * MIB)

/* Starts the initializer of a protobuf message, as in {PB_BASE(ready), .generation = 7}. Unlike the INIT
 * macros, it leaves the strings that are not given NULL. They are sent as empty strings. */
#define PB_BASE(type) PROTOBUF_C_MESSAGE_INIT(&pb__##type##__descriptor)

/* Builds a request, as in REQUEST_OF(JOIN, .join = &join). */
#define REQUEST_OF(kind, ...) \
    ((Pb__Request){PB_BASE(request), .kind_case = PB__REQUEST__KIND_##kind, __VA_ARGS__})

/* No operation blocks. A caller that gets -EAGAIN polls `fd` and tries again. */
struct channel {
    int fd;
    size_t incoming_limit;
    void (*discard)(int fd); /* closes the socket, and descriptors that nobody took; may be replaced */
    struct frame *incoming;
    struct frame *outgoing; /* oldest first */
};

/* Initialises a channel, which takes ownership of `fd`. Longer messages than `incoming_limit` are refused. */
void channel_open(struct channel *channel, int fd, size_t incoming_limit);

/* Closes the socket, and drops any queued or partly received messages. */
void channel_close(struct channel *channel);

/* Sends a message, and queues what cannot be sent now. Borrows `passed_fd`, which may be -1. Returns 0 or
 * -errno. Socket errors are reported by channel_flush, which must follow. */
int channel_queue(struct channel *channel, const ProtobufCMessage *message, int passed_fd);

/* Sends queued messages. Returns 0 once the queue is empty, -EAGAIN if the socket is full, or another
 * -errno. */
int channel_flush(struct channel *channel);

/* Sets `*message`, and `*passed_fd` to its descriptor or -1. The caller owns both. Returns 0 or -errno:
 * -EAGAIN until a whole message has arrived, -ECONNRESET at the end of the stream, -EMSGSIZE or -EBADMSG
 * for an invalid message. */
int channel_receive(struct channel *channel, const ProtobufCMessageDescriptor *type, void *message,
                    int *passed_fd);

/* recv() that never blocks, and gives `take` each descriptor that comes along, which the kernel would
 * otherwise close on this thread. Returns the bytes or -errno. */
ssize_t socket_receive(int fd, void *bytes, size_t size, void (*take)(void *context, int fd), void *context);

/* Allocates `count` initialized messages, and returns an array of pointers to them, as a repeated field
 * needs. One free() releases it all. Returns NULL if out of memory. */
void *message_array_new(const ProtobufCMessageDescriptor *type, size_t count);

/* Returns a deep copy, to be freed with message_free, or NULL if out of memory. */
void *message_copy(const ProtobufCMessage *message);

static inline void message_free(void *message)
{
    protobuf_c_message_free_unpacked(message, NULL);
}

static inline void message_free_cleanup(void *variable)
{
    message_free(*(void **)variable);
}
