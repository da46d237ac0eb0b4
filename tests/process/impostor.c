/* Preloaded into a daemon, to pass it off as another version. $IMPOSTOR names the field of its hello that
 * becomes 99, or is "library" for a UCX that says that it is 1.99. */
#include <dlfcn.h>
#include <protobuf-c/protobuf-c.h>
#include <stdlib.h>
#include <string.h>

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *patch);

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *patch)
{
    const char *lie = getenv("IMPOSTOR");
    ((__typeof__(ucp_get_version) *)dlsym(RTLD_NEXT, "ucp_get_version"))(major, minor, patch);
    if (lie && strcmp(lie, "library") == 0)
        *minor = 99;
}

size_t protobuf_c_message_pack(const ProtobufCMessage *message, uint8_t *out)
{
    const char *lie = getenv("IMPOSTOR");
    if (lie && strcmp(message->descriptor->short_name, "Hello") == 0) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(message->descriptor, lie);
        if (field)
            *(uint32_t *)((char *)message + field->offset) = 99;
    }
    return ((__typeof__(protobuf_c_message_pack) *)dlsym(RTLD_NEXT, "protobuf_c_message_pack"))(message, out);
}
