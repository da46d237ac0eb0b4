/* A stand-in for libcuda.so.1, with two devices. It is stricter than the real driver, so that a mistake
 * shows:
 *
 * - Device memory faults when the host touches it, and a copy that overruns an allocation is refused.
 * - Each stream runs on a thread of its own, and starts late. Its queue is short, and blocks when it is full.
 * - A call needs a current context, and a stream must belong to it.
 * - Freeing memory waits for every stream, and keeps all other threads out of the driver meanwhile.
 * - A kernel can only trap. That is a sticky error: the context's streams stop, and its calls fail.
 * - Nothing works in a forked child.
 *
 * $STAND_IN_PINNED_MIB limits the memory that a process can page-lock. */
#pragma once

#include <pthread.h>

#include "proto/base/base.h"
#include "tests/gpu/cuda_api.h"

CUDA_FUNCTIONS(CUDA_DECLARE)

#define DEVICES 2

struct context {
    int device;
    int error; /* sticky */
    struct stream *streams; /* the first is the default one */
};

/* One lock protects everything. `changed` is signalled when a stream has finished an operation. */
extern struct driver {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_initialized, is_exclusive;
    struct context contexts[DEVICES];
} driver;

enum need {
    NEEDS_INIT,
    NEEDS_CONTEXT, /* a current one, which has no sticky error */
};

/* Takes the lock, even if it returns an error. */
int driver_enter(enum need need);

static inline void driver_leave_cleanup(UNUSED const int *error)
{
    pthread_mutex_unlock(&driver.lock);
}

/* Starts a function of the driver, which then holds the lock until it returns. */
#define ENTER(need) \
    CLEANUP(driver_leave) const int refusal = driver_enter(need); \
    if (refusal) \
    return refusal

struct context *context_current(void);

/* Returns where a stream reaches the bytes at `address`, or NULL if they overrun an allocation. */
void *memory_reach(uint64_t address, size_t bytes, bool *is_pageable);
void memory_reset(const struct context *context);

/* Waits until all of the context's streams are idle. Returns its error. */
int streams_synchronize(struct context *context);
void streams_reset(struct context *context);
