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

void channel_open(struct channel *channel, int fd, size_t incoming_limit)
{
    *channel = (struct channel){.fd = fd, .incoming_limit = incoming_limit};
}

void channel_close(struct channel *channel)
{
    struct frame *frame, *next;
    DL_FOREACH_SAFE(channel->outgoing, frame, next)
        frame_free(frame);
    frame_free(channel->incoming);
    close_cleanup(&channel->fd);
    *channel = (struct channel){.fd = -1};
}

int channel_queue(struct channel *channel, const ProtobufCMessage *message, int passed_fd)
{
    const uint32_t length = (uint32_t)protobuf_c_message_get_packed_size(message);
    CLEANUP(frame_free) struct frame *frame = frame_new(PREFIX + length);
    if (!frame)
        return -ENOMEM;
    if (passed_fd >= 0) {
        frame->passed_fd = fcntl(passed_fd, F_DUPFD_CLOEXEC, 0);
        if (frame->passed_fd < 0)
            return -errno;
    }

    memcpy(frame->bytes, &length, PREFIX);
    protobuf_c_message_pack(message, frame->bytes + PREFIX);
    struct frame *queued = TAKE(frame);
    DL_APPEND(channel->outgoing, queued);
    return 0;
}

static int frame_write(struct frame *frame, int fd)
{
    while (frame->moved < frame->size) {
        struct iovec rest = {frame->bytes + frame->moved, frame->size - frame->moved};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        union rights rights = {.bytes = {0}};
        if (frame->passed_fd >= 0 && frame->moved == 0) {
            rights.header.cmsg_len = CMSG_LEN(sizeof(int));
            rights.header.cmsg_level = SOL_SOCKET;
            rights.header.cmsg_type = SCM_RIGHTS;
            memcpy(CMSG_DATA(&rights.header), &frame->passed_fd, sizeof(int));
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

int channel_flush(struct channel *channel)
{
    while (channel->outgoing) {
        struct frame *frame = channel->outgoing;
        const int r = frame_write(frame, channel->fd);
        if (r < 0)
            return r;
        DL_DELETE(channel->outgoing, frame);
        frame_free(frame);
    }
    return 0;
}

/* Never reads past the frame, so a descriptor that arrives is this frame's. */
static int frame_read(struct frame *frame, int fd)
{
    while (frame->moved < frame->size) {
        struct iovec rest = {frame->bytes + frame->moved, frame->size - frame->moved};
        union rights rights;
        /* Room for exactly one descriptor: the kernel closes any others. */
        struct msghdr header = {.msg_iov = &rest,
                                .msg_iovlen = 1,
                                .msg_control = &rights,
                                .msg_controllen = frame->passed_fd < 0 ? CMSG_LEN(sizeof(int)) : 0};
        const ssize_t got = recvmsg(fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got <= 0)
            return got < 0 ? -errno : -ECONNRESET;
        if (CMSG_FIRSTHDR(&header) && rights.header.cmsg_type == SCM_RIGHTS)
            memcpy(&frame->passed_fd, CMSG_DATA(&rights.header), sizeof(int));
        frame->moved += (size_t)got;
    }
    return 0;
}

static int read_prefix(struct channel *channel)
{
    const int r = frame_read(channel->incoming, channel->fd);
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
        r = frame_read(channel->incoming, channel->fd);
    if (r < 0)
        return r;

    CLEANUP(frame_free) struct frame *frame = TAKE(channel->incoming);
    void *unpacked = protobuf_c_message_unpack(type, NULL, frame->size - PREFIX, frame->bytes + PREFIX);
    if (!unpacked)
        return -EBADMSG;
    memcpy(message, &unpacked, sizeof(unpacked));
    *passed_fd = take_fd(&frame->passed_fd);
    return 0;
}
