/* Reads and writes the state that survives a restart: messages of saved.proto, kept in memfds. */
#pragma once

#include "saved.pb-c.h"

/* The version of those messages, and of the names and meanings of the items in the fd store. */
#define SAVED_VERSION 2

/* Returns an empty memfd, which the caller owns, or -1. */
int state_file_create(void);

/* Appends a message to the file. Returns 0 or -errno. */
int state_file_append(int fd, const ProtobufCMessage *message);

/* Replaces the file's contents with a message. Returns 0 or -errno. */
int state_file_replace(int fd, const ProtobufCMessage *message);

/* Parses the whole file as one message, which the caller frees. Returns NULL if it is empty or unreadable. */
void *state_file_read(int fd, const ProtobufCMessageDescriptor *type);
