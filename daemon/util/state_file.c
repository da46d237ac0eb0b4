/* Messages of saved.proto, in memfds. */
#include "daemon/util/state_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "proto/base/base.h"

int state_file_create(void)
{
    return memfd_create("colld-saved", MFD_CLOEXEC);
}

int state_file_append(int fd, const ProtobufCMessage *message)
{
    const size_t size = protobuf_c_message_get_packed_size(message);
    CLEANUP(free) uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return -ENOMEM;
    protobuf_c_message_pack(message, bytes);
    return pwrite(fd, bytes, size, lseek(fd, 0, SEEK_END)) == (ssize_t)size ? 0 : -EIO;
}

int state_file_replace(int fd, const ProtobufCMessage *message)
{
    return ftruncate(fd, 0) < 0 ? -errno : state_file_append(fd, message);
}

void *state_file_read(int fd, const ProtobufCMessageDescriptor *type)
{
    const off_t size = lseek(fd, 0, SEEK_END);
    CLEANUP(free) uint8_t *bytes = size > 0 ? malloc((size_t)size) : NULL;
    if (!bytes || pread(fd, bytes, (size_t)size, 0) != size)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, (size_t)size, bytes);
}
