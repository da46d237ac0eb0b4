/* The part of the CUDA driver's interface that colld and its tests use, so that neither needs cuda.h. Each
 * function returns an error, or 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CU_INVALID_VALUE = 1,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALIZED = 3,
    CU_INVALID_DEVICE = 101,
    CU_INVALID_CONTEXT = 201,
    CU_INVALID_HANDLE = 400,
    CU_NOT_READY = 600,
    CU_ALREADY_REGISTERED = 712,
    CU_NOT_REGISTERED = 713,
    CU_LAUNCH_FAILED = 719,
    CU_CAPTURE_UNSUPPORTED = 900,
};

#define CU_NON_BLOCKING 1 /* a stream that does not wait for the default one */

/* clang-format off */
#define CUDA_FUNCTIONS(X) \
    X(cuInit, unsigned flags) \
    X(cuGetErrorName, int error, const char **name) \
    X(cuDeviceGetCount, int *count) \
    X(cuDeviceGet, int *device, int ordinal) \
    X(cuDevicePrimaryCtxRetain, void **context, int device) \
    X(cuDevicePrimaryCtxReset_v2, int device) \
    X(cuCtxSetCurrent, void *context) \
    X(cuCtxGetCurrent, void **context) \
    X(cuCtxPushCurrent_v2, void *context) \
    X(cuCtxPopCurrent_v2, void **context) \
    X(cuCtxSynchronize, void) \
    X(cuMemAlloc_v2, uint64_t *address, size_t bytes) \
    X(cuMemAllocAsync, uint64_t *address, size_t bytes, void *stream) \
    X(cuMemAllocManaged, uint64_t *address, size_t bytes, unsigned flags) \
    X(cuMemFree_v2, uint64_t address) \
    X(cuMemHostRegister_v2, void *memory, size_t bytes, unsigned flags) \
    X(cuMemHostUnregister, void *memory) \
    X(cuMemHostGetDevicePointer_v2, uint64_t *address, void *memory, unsigned flags) \
    X(cuPointerGetAttributes, unsigned count, int *attributes, void **values, uint64_t address) \
    X(cuMemcpyAsync, uint64_t to, uint64_t from, size_t bytes, void *stream) \
    X(cuStreamCreate, void **stream, unsigned flags) \
    X(cuStreamGetCtx, void *stream, void **context) \
    X(cuStreamQuery, void *stream) \
    X(cuStreamSynchronize, void *stream) \
    X(cuStreamWaitValue32_v2, void *stream, uint64_t word, uint32_t value, unsigned flags) \
    X(cuStreamWriteValue32_v2, void *stream, uint64_t word, uint32_t value, unsigned flags) \
    X(cuStreamWaitEvent, void *stream, void *event, unsigned flags) \
    X(cuStreamBeginCapture_v2, void *stream, int mode) \
    X(cuStreamEndCapture, void *stream, void **graph) \
    X(cuStreamIsCapturing, void *stream, int *status) \
    X(cuThreadExchangeStreamCaptureMode, int *mode) \
    X(cuEventCreate, void **event, unsigned flags) \
    X(cuEventDestroy_v2, void *event) \
    X(cuEventRecord, void *event, void *stream) \
    X(cuEventQuery, void *event) \
    X(cuModuleLoadData, void **module, const void *image) \
    X(cuModuleGetFunction, void **function, void *module, const char *name) \
    X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
      unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments, void **extra)
/* clang-format on */

#define CUDA_DECLARE(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);
