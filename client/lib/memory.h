/* colld_alloc's memory, and how the daemon comes to know it. */
#pragma once

#include "client/lib/connection.h"
#include "proto/board/layout.h"

/* What kind of memory a buffer is. */
struct buffer {
    struct arena *arena; /* NULL for private memory */
    size_t offset;
    bool overruns; /* it does not lie within one live allocation */
};

/* A call's buffers. It starts as zeros, and remembers the question, since programs repeat themselves. */
struct lookup {
    void *pointers[SIDES];
    size_t bytes[SIDES];
    uint64_t changes;
    struct buffer buffers[SIDES];
};

void memory_find(struct lookup *lookup, void *const pointers[SIDES], const size_t bytes[SIDES]);

/* Passes the buffer's arena to the daemon, unless it has it already. */
colld_status memory_share(const struct buffer *buffer, struct connection *connection, place *out);
/* The same, for what colld_alloc has just returned. */
colld_status memory_share_own(const void *memory, struct connection *connection, place *out);
