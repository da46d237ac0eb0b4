/* Messages of saved.proto, in memfds. */
#include "daemon/util/state_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "proto/base/base.h"

int state_file_create(void)
{
    return memfd_create("colld-saved", MFD_CLOEXEC);
}

ssize_t state_file_write(int fd, off_t offset, const ProtobufCMessage *message)
{
    const size_t size = protobuf_c_message_get_packed_size(message);
    CLEANUP(free) uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return -ENOMEM;
    protobuf_c_message_pack(message, bytes);
    return pwrite(fd, bytes, size, offset) == (ssize_t)size ? (ssize_t)size : -EIO;
}

void *state_file_read(int fd, off_t offset, off_t size, const ProtobufCMessageDescriptor *type)
{
    CLEANUP(free) uint8_t *bytes = size > 0 ? malloc((size_t)size) : NULL;
    if (!bytes || pread(fd, bytes, (size_t)size, offset) != size)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, (size_t)size, bytes);
}
