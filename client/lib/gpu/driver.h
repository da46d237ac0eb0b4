/* The CUDA driver, if the program has loaded it. colld never loads it, and needs none of CUDA's files to
 * build.
 *
 * The types and constants are those of cuda.h. Contexts and streams are opaque pointers. */
#pragma once

#include <stdatomic.h>

#include "proto/base/base.h"
#include "proto/base/clock.h"

typedef int cuda_result;
typedef uint64_t cuda_address;

enum {
    CUDA_OK = 0,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_INVALID_CONTEXT = 201,
    CUDA_OPERATING_SYSTEM = 304,
    CUDA_NOT_READY = 600,
    CUDA_CAPTURE_UNSUPPORTED = 900,
    /* colld's own */
    CUDA_TOO_OLD = -1,
    CUDA_UNREADABLE_AFTER_FORK = -2,
};

#define CUDA_STREAM_NON_BLOCKING 1
#define CUDA_CAPTURE_MODE_RELAXED 2
#define CUDA_REGISTER_PORTABLE 1
#define CUDA_REGISTER_DEVICE_MAP 2

struct cuda_driver {
    cuda_result (*pointer_get_attributes)(unsigned count, int *attributes, void **values,
                                          cuda_address pointer);
    cuda_result (*get_error_name)(cuda_result error, const char **name);
    cuda_result (*device_get)(int *device, int ordinal);
    cuda_result (*primary_context_retain)(void **context, int device);
    cuda_result (*context_push)(void *context);
    cuda_result (*context_pop)(void **context);
    cuda_result (*host_register)(void *memory, size_t bytes, unsigned flags);
    cuda_result (*host_unregister)(void *memory);
    cuda_result (*host_get_device_pointer)(cuda_address *address, void *memory, unsigned flags);
    cuda_result (*memcpy_async)(cuda_address to, cuda_address from, size_t bytes, void *stream);
    cuda_result (*stream_create)(void **stream, unsigned flags);
    cuda_result (*stream_get_context)(void *stream, void **context);
    cuda_result (*stream_is_capturing)(void *stream, int *status);
    cuda_result (*thread_exchange_capture_mode)(int *mode);
    cuda_result (*stream_query)(void *stream);
    cuda_result (*stream_synchronize)(void *stream);
    /* With no flags, this waits until (int32_t)(*word - value) >= 0. */
    cuda_result (*stream_wait_value)(void *stream, cuda_address word, uint32_t value, unsigned flags);
    /* With no flags, the stream's earlier writes are visible before this one. */
    cuda_result (*stream_write_value)(void *stream, cuda_address word, uint32_t value, unsigned flags);
};

/* Valid once cuda_is_loaded or cuda_look has returned true. Call cuda_check_version before using more than
 * the first two. */
extern struct cuda_driver cuda;

/* Returns true if the program has loaded the driver. Any thread may call it. */
bool cuda_look(void);

#define CUDA_FOUND NEVER
extern _Atomic int64_t cuda_last_look; /* by clock_coarse, or CUDA_FOUND */

/* Like cuda_look, but looks at most once in each tick of the kernel's clock. Loading the driver and creating
 * a context take much longer than a tick, so no GPU memory can exist before this notices. */
static inline bool cuda_is_loaded(void)
{
    const int64_t last = atomic_load_explicit(&cuda_last_look, memory_order_acquire);
    return last == CUDA_FOUND || (last != clock_coarse() && cuda_look());
}

/* Returns CUDA_OK, or CUDA_TOO_OLD if the driver lacks one of the functions. */
cuda_result cuda_check_version(void);

/* Sets `*context` to one in which device or managed memory at `pointer` can be copied. Sets it to NULL for
 * the host's memory, page-locked or not. */
cuda_result cuda_locate(const void *pointer, void **context);

/* Returns true if all of these bytes are in the allocation that has the first. */
bool cuda_is_one_allocation(const void *pointer, size_t bytes);

/* Makes a context current, until cuda_leave. After a failure, do not call that. */
static inline cuda_result cuda_enter(void *context)
{
    return cuda.context_push(context);
}

static inline void cuda_leave(void)
{
    cuda.context_pop(&(void *){NULL});
}

/* Returns a static text for an error. */
const char *cuda_explain(cuda_result error);
