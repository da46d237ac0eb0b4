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

/* Looks up both of a call's buffers at once. */
void memory_find(const void *const pointers[2], size_t bytes, struct buffer buffers[2]);

/* Passes the buffer's arena to the daemon, unless it has it already. */
colld_status memory_share(const struct buffer *buffer, struct connection *connection, place *out);
