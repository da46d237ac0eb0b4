/* Makes and changes protobuf messages as the input says. It goes by their descriptors, so a new field or
 * message needs nothing here. The messages last until messages_forget. */
#pragma once

#include <protobuf-c/protobuf-c.h>

void *message_draw(const ProtobufCMessageDescriptor *type);
/* NULL if the bytes are no such message. */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size);
ProtobufCBinaryData message_pack(const void *message);

/* Changes one field at any depth, or the length of a list. */
void message_edit(void *message);

void messages_forget(void);
