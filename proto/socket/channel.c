/* Protobuf messages over a Unix stream socket, each with a length before it and at most one descriptor. */
#include "proto/socket/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

struct frame {
    struct frame *prev, *next;
    int passed_fd;
    size_t size, moved;
    uint8_t bytes[]; /* the length in host order, then the message */
};

#define PREFIX sizeof(uint32_t)
#define PASSED_MAX 253 /* the most descriptors that Linux lets one message carry */

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static struct frame *frame_new(size_t size)
{
    struct frame *frame = malloc(sizeof(*frame) + size);
    if (frame)
        *frame = (struct frame){.passed_fd = -1, .size = size};
    return frame;
}

static void frame_free(struct frame *frame)
{
    if (frame)
        close_cleanup(&frame->passed_fd);
    free(frame);
}
DEFINE_CLEANUP(struct frame *, frame_free)

static void close_fd(int fd)
{
    close(fd);
}

void channel_open(struct channel *channel, int fd, size_t incoming_limit)
{
    *channel = (struct channel){.fd = fd, .incoming_limit = incoming_limit, .discard = close_fd};
}

void channel_close(struct channel *channel)
{
    struct frame *frame, *next;
    DL_FOREACH_SAFE(channel->outgoing, frame, next)
        frame_free(frame);
    if (channel->incoming && channel->incoming->passed_fd >= 0)
        channel->discard(take_fd(&channel->incoming->passed_fd));
    frame_free(channel->incoming);
    if (channel->fd >= 0)
        channel->discard(channel->fd);
    *channel = (struct channel){.fd = -1};
}

static int frame_write(struct frame *frame, int fd, int passed_fd)
{
    while (frame->moved < frame->size) {
        struct iovec rest = {frame->bytes + frame->moved, frame->size - frame->moved};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        union rights rights = {.bytes = {0}};
        if (passed_fd >= 0 && frame->moved == 0) {
            rights.header.cmsg_len = CMSG_LEN(sizeof(int));
            rights.header.cmsg_level = SOL_SOCKET;
            rights.header.cmsg_type = SCM_RIGHTS;
            memcpy(CMSG_DATA(&rights.header), &passed_fd, sizeof(int));
            header.msg_control = &rights;
            header.msg_controllen = sizeof(rights);
        }
        const ssize_t written = sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (written < 0)
            return -errno;
        frame->moved += (size_t)written;
    }
    return 0;
}

int channel_queue(struct channel *channel, const ProtobufCMessage *message, int passed_fd)
{
    const uint32_t length = (uint32_t)protobuf_c_message_get_packed_size(message);
    CLEANUP(frame_free) struct frame *frame = frame_new(PREFIX + length);
    if (!frame)
        return -ENOMEM;
    memcpy(frame->bytes, &length, PREFIX);
    protobuf_c_message_pack(message, frame->bytes + PREFIX);

    /* Try to send now, because a queued descriptor must be duplicated, and a busy daemon may be out of
     * descriptors. An error here is reported by channel_flush. */
    if (!channel->outgoing)
        frame_write(frame, channel->fd, passed_fd);
    if (passed_fd >= 0 && frame->moved == 0) {
        frame->passed_fd = fcntl(passed_fd, F_DUPFD_CLOEXEC, 0);
        if (frame->passed_fd < 0)
            return -errno;
    }

    struct frame *queued = TAKE(frame);
    DL_APPEND(channel->outgoing, queued);
    return 0;
}

int channel_flush(struct channel *channel)
{
    while (channel->outgoing) {
        struct frame *frame = channel->outgoing;
        const int r = frame_write(frame, channel->fd, frame->passed_fd);
        if (r < 0)
            return r;
        DL_DELETE(channel->outgoing, frame);
        frame_free(frame);
    }
    return 0;
}

ssize_t socket_receive(int fd, void *bytes, size_t size, void (*take)(void *context, int fd), void *context)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(PASSED_MAX * sizeof(int))];
    } rights;
    struct msghdr header = {
        .msg_iov = &(struct iovec){bytes, size},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof(rights),
    };
    const ssize_t got = recvmsg(fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0)
        return -errno;

    if (CMSG_FIRSTHDR(&header) && rights.header.cmsg_type == SCM_RIGHTS) {
        for (size_t at = CMSG_LEN(0); at < rights.header.cmsg_len; at += sizeof(int)) {
            int passed;
            memcpy(&passed, rights.bytes + at, sizeof(passed));
            take(context, passed);
        }
    }
    return got;
}

static void keep_first(void *context, int fd)
{
    const struct channel *channel = context;
    if (channel->incoming->passed_fd < 0)
        channel->incoming->passed_fd = fd;
    else
        channel->discard(fd);
}

/* Never reads past the frame, so a descriptor that arrives is this frame's. */
static int read_frame(struct channel *channel)
{
    struct frame *frame = channel->incoming;
    while (frame->moved < frame->size) {
        const ssize_t got = socket_receive(channel->fd, frame->bytes + frame->moved,
                                           frame->size - frame->moved, keep_first, channel);
        if (got <= 0)
            return got < 0 ? (int)got : -ECONNRESET;
        frame->moved += (size_t)got;
    }
    return 0;
}

/* Peeks at the length prefix if possible, so that it is consumed together with the message. Otherwise a
 * daemon that crashed between the two reads would leave its successor half a frame. */
static int read_prefix(struct channel *channel)
{
    const bool peeked = channel->incoming->moved == 0 && recv(channel->fd, channel->incoming->bytes, PREFIX,
                                                              MSG_PEEK | MSG_DONTWAIT) == PREFIX;
    const int r = peeked ? 0 : read_frame(channel);
    if (r < 0)
        return r;

    uint32_t length;
    memcpy(&length, channel->incoming->bytes, PREFIX);
    if (length > channel->incoming_limit)
        return -EMSGSIZE;

    struct frame *grown = realloc(channel->incoming, sizeof(*grown) + PREFIX + length);
    if (!grown)
        return -ENOMEM;
    grown->size = PREFIX + length;
    channel->incoming = grown;
    return 0;
}

int channel_receive(struct channel *channel, const ProtobufCMessageDescriptor *type, void *message,
                    int *passed_fd)
{
    if (!channel->incoming)
        channel->incoming = frame_new(PREFIX);
    if (!channel->incoming)
        return -ENOMEM;

    int r = channel->incoming->size == PREFIX ? read_prefix(channel) : 0;
    if (r == 0)
        r = read_frame(channel);
    if (r < 0)
        return r;

    const struct frame *whole = channel->incoming;
    void *unpacked = protobuf_c_message_unpack(type, NULL, whole->size - PREFIX, whole->bytes + PREFIX);
    if (!unpacked)
        return -EBADMSG;
    CLEANUP(frame_free) struct frame *frame = TAKE(channel->incoming);
    memcpy(message, &unpacked, sizeof(unpacked));
    *passed_fd = take_fd(&frame->passed_fd);
    return 0;
}

void *message_array_new(const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = calloc(count + 1, sizeof(*pointers) + type->sizeof_message);
    for (size_t i = 0; pointers && i < count; i++) {
        pointers[i] = (char *)(pointers + count) + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

void *message_copy(const ProtobufCMessage *message)
{
    CLEANUP(free) uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
    return packed ? protobuf_c_message_unpack(message->descriptor, NULL,
                                              protobuf_c_message_pack(message, packed), packed)
                  : NULL;
}
