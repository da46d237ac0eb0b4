/* Reads and writes the state that survives a restart: messages of saved.proto, kept in memfds. */
#pragma once

#include <sys/types.h>

#include "saved.pb-c.h"

/* The version of those messages, and of the names and meanings of the items in the fd store. */
#define SAVED_VERSION 3

/* Returns an empty memfd, which the caller owns, or -1. */
int state_file_create(void);

/* Writes a message at `offset`. Returns its length, or -errno. */
ssize_t state_file_write(int fd, off_t offset, const ProtobufCMessage *message);

/* Parses a range of the file as one message, which the caller frees. Returns NULL if it is empty or
 * unreadable. */
void *state_file_read(int fd, off_t offset, off_t size, const ProtobufCMessageDescriptor *type);
