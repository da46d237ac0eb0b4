/* Messages of saved.proto, in memfds. */
#pragma once

#include "saved.pb-c.h"

/* Of those messages, and of the names and meaning of what is on the fd bundles. */
#define SAVED_VERSION 2

/* Returns an empty file, or -1. */
int saved_create(void);
/* These two return 0 or -errno. */
int saved_append(int fd, const ProtobufCMessage *message);
int saved_replace(int fd, const ProtobufCMessage *message);
/* The message, or NULL. */
void *saved_read(int fd, const ProtobufCMessageDescriptor *type);
