/* Finds the CUDA driver in this process, and tells GPU memory from the host's. */
#include "client/lib/gpu/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/uio.h>

#define DRIVER_NAME "libcuda.so.1"
#define DEVICES_MAX 256

enum {
    ATTRIBUTE_CONTEXT = 1,
    ATTRIBUTE_MEMORY_TYPE = 2,
    ATTRIBUTE_IS_MANAGED = 8,
    ATTRIBUTE_DEVICE_ORDINAL = 9,
    ATTRIBUTE_RANGE_START = 11,
    ATTRIBUTE_RANGE_SIZE = 12,
    MEMORY_TYPE_DEVICE = 2,
};

struct cuda_driver cuda;
_Atomic int64_t cuda_last_look;

static const struct {
    const char *name;
    void *function;
} symbols[] = {
    {"cuPointerGetAttributes", &cuda.pointer_get_attributes},
    {"cuGetErrorName", &cuda.get_error_name},
    {"cuDeviceGet", &cuda.device_get},
    {"cuDevicePrimaryCtxRetain", &cuda.primary_context_retain},
    {"cuCtxPushCurrent_v2", &cuda.context_push},
    {"cuCtxPopCurrent_v2", &cuda.context_pop},
    {"cuMemHostRegister_v2", &cuda.host_register},
    {"cuMemHostUnregister", &cuda.host_unregister},
    {"cuMemHostGetDevicePointer_v2", &cuda.host_get_device_pointer},
    {"cuMemcpyAsync", &cuda.memcpy_async},
    {"cuStreamCreate", &cuda.stream_create},
    {"cuStreamGetCtx", &cuda.stream_get_context},
    {"cuStreamIsCapturing", &cuda.stream_is_capturing},
    {"cuThreadExchangeStreamCaptureMode", &cuda.thread_exchange_capture_mode},
    {"cuStreamQuery", &cuda.stream_query},
    {"cuStreamSynchronize", &cuda.stream_synchronize},
    {"cuStreamWaitValue32_v2", &cuda.stream_wait_value},
    {"cuStreamWriteValue32_v2", &cuda.stream_write_value},
};

static void *_Atomic library;
static bool is_too_old, has_forked;

static void note_fork(void)
{
    has_forked = true;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static void resolve_symbols(void)
{
    for (size_t i = 0; i < LENGTH(symbols); i++) {
        void *found = dlsym(library, symbols[i].name);
        memcpy(symbols[i].function, &found, sizeof(found));
        is_too_old |= !found;
    }
}

/* Stops at the first object if nothing has been loaded since the last search that found no driver. */
static int match_driver(struct dl_phdr_info *object, UNUSED size_t size, void *loads)
{
    static unsigned long long searched_loads; /* under the loader's lock */

    if (!*(unsigned long long *)loads && object->dlpi_adds == searched_loads)
        return -1;
    *(unsigned long long *)loads = searched_loads = object->dlpi_adds;
    if (!strstr(object->dlpi_name, "libcuda.so"))
        return 0;
    searched_loads = 0;
    return 1;
}

/* dlopen would search the disk for a library that is not loaded, so the list of objects comes first. The
 * reference that it takes keeps the driver loaded. */
bool cuda_look(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int64_t last = cuda_last_look;
    const int64_t now = clock_coarse();
    if (last == CUDA_FOUND)
        return true;

    void *found = dl_iterate_phdr(match_driver, &(unsigned long long){0}) > 0
                      ? dlopen(DRIVER_NAME, RTLD_LAZY | RTLD_NOLOAD)
                      : NULL;
    if (!found || !dlsym(found, symbols[0].name)) {
        atomic_compare_exchange_strong(&cuda_last_look, &last, now);
        return false;
    }
    library = found;
    pthread_once(&once, resolve_symbols);
    cuda_last_look = CUDA_FOUND;
    return true;
}

cuda_result cuda_check_version(void)
{
    return is_too_old ? CUDA_TOO_OLD : CUDA_OK;
}

/* Memory from a pool, or mapped with cuMemMap, belongs to a device and to no context. */
static cuda_result find_primary_context(int ordinal, void **context)
{
    static void *_Atomic retained[DEVICES_MAX];
    int device;

    *context = (unsigned)ordinal < DEVICES_MAX ? retained[ordinal] : NULL;
    if (*context)
        return CUDA_OK;
    const cuda_result error =
        cuda.device_get(&device, ordinal) ?: cuda.primary_context_retain(context, device);
    if (!error && (unsigned)ordinal < DEVICES_MAX)
        retained[ordinal] = *context;
    return error;
}

static bool host_can_read(const void *pointer)
{
    char byte;
    const struct iovec to = {&byte, 1}, from = {(void *)pointer, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) >= 0 || errno != EFAULT;
}

/* A driver that has not been initialized has no memory, but it says the same in a forked child. If the driver
 * cannot answer, a call on the host's memory must still work. */
static cuda_result locate_without_driver(const void *pointer, cuda_result error)
{
    if (error == CUDA_NOT_INITIALIZED)
        return !has_forked || host_can_read(pointer) ? CUDA_OK : CUDA_UNREADABLE_AFTER_FORK;
    return host_can_read(pointer) ? CUDA_OK : error;
}

cuda_result cuda_locate(const void *pointer, void **context)
{
    int attributes[] = {ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_IS_MANAGED, ATTRIBUTE_DEVICE_ORDINAL,
                        ATTRIBUTE_CONTEXT};
    unsigned type = 0, is_managed = 0;
    int ordinal = 0;
    void *owner = NULL, *values[] = {&type, &is_managed, &ordinal, &owner};

    *context = NULL;
    const cuda_result error =
        cuda.pointer_get_attributes(LENGTH(attributes), attributes, values, (uintptr_t)pointer);
    if (error)
        return locate_without_driver(pointer, error);
    if (type != MEMORY_TYPE_DEVICE && !is_managed)
        return CUDA_OK;
    *context = owner;
    return cuda_check_version() ?: owner ? CUDA_OK : find_primary_context(ordinal, context);
}

bool cuda_is_one_allocation(const void *pointer, size_t bytes)
{
    int attributes[] = {ATTRIBUTE_RANGE_START, ATTRIBUTE_RANGE_SIZE};
    cuda_address start = 0;
    size_t size = 0;
    void *values[] = {&start, &size};

    return cuda.pointer_get_attributes(LENGTH(attributes), attributes, values, (uintptr_t)pointer) ==
               CUDA_OK &&
           (uintptr_t)pointer + bytes <= start + size;
}

const char *cuda_explain(cuda_result error)
{
    const char *name = NULL;

    if (error == CUDA_TOO_OLD)
        return "the CUDA driver is older than 11.7";
    if (error == CUDA_UNREADABLE_AFTER_FORK)
        return "a buffer cannot be read, and GPU memory does not survive a fork; start the process with exec or spawn";
    if (error == CUDA_CAPTURE_UNSUPPORTED)
        return "a call cannot be captured in a CUDA graph";
    cuda.get_error_name(error, &name);
    return name ?: "an unknown CUDA error";
}
