/* Pinned buffers: the page-locked memory through which GPU buffers pass. Each has a fixed size, and is a
 * region, so it counts against the user's limit. The process keeps idle ones, since locking one takes
 * milliseconds. */
#pragma once

#include <stdalign.h>

#include "client/lib/gpu/driver.h"
#include "client/lib/process/connection.h"
#include "proto/shm/layout.h"

#define PINNED_SIDE_BYTES (32 * MIB - 64 * KIB)

/* A stream and the host signal each other through the two counters; see mirror.h. */
struct pinned_memory {
    uint8_t sides[SIDES][PINNED_SIDE_BYTES];
    alignas(64) _Atomic uint32_t arrived;
    alignas(64) _Atomic uint32_t released;
};

struct pinned {
    struct pinned *next;
    void *context;
    void *own_stream; /* for calls that have none */
    struct pinned_memory *memory;
    cuda_address device_address; /* of `memory` */
    uint32_t steps; /* the value of both counters once all that has been enqueued is done */
    void *last_stream; /* on which that was enqueued */
    _Atomic cuda_result error; /* a sticky one, of the context */
};

/* Takes an idle buffer of this context, or makes one. On failure, sets colld_last_error. */
colld_status pinned_take(void *context, struct connection *connection, struct pinned **out);

/* Gives a buffer back. It is not used again before the GPU has finished with it. Accepts NULL. */
void pinned_give(struct pinned *pinned);

/* Asks the driver whether the context has a sticky error, and returns `pinned->error`. */
cuda_result pinned_check(struct pinned *pinned);
