/* A GPU for a test: the machine's own if it has one, and otherwise the stand-in that $STAND_IN names. These
 * functions end the process if the driver refuses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "tests/gpu/cuda_api.h"

#define CUDA_POINTER(name, ...) int (*name)(__VA_ARGS__);
extern struct cuda_functions {
    CUDA_FUNCTIONS(CUDA_POINTER)
} cu;

#define CU(call) gpu_check(cu.call, #call)
void gpu_check(int error, const char *call);

bool gpu_is_real(void);

/* Loads the driver, and makes a device current on this thread. The numbers wrap round. */
void gpu_use(int device);

enum memory_kind {
    ON_DEVICE,
    IN_POOL,
    MANAGED,
    PAGE_LOCKED,
    PAGEABLE,
    MEMORY_KINDS
};

void *gpu_alloc(enum memory_kind kind, size_t bytes);
void gpu_free(enum memory_kind kind, void *memory);

/* Enqueues a copy between any two kinds of memory. */
void gpu_enqueue_copy(void *to, const void *from, size_t bytes, void *stream);
/* Copies at once, on a stream that waits for no other. */
void gpu_copy(void *to, const void *from, size_t bytes);

void *gpu_new_stream(void);

/* Blocks the stream until the word that this returns is set to 1. */
_Atomic uint32_t *gpu_hold(void *stream);

/* Returns a kernel that gives its context a sticky error. */
void *gpu_load_trap(void);
void gpu_launch(void *kernel, void *stream);
