/* A GPU for a test. */
#include "tests/gpu/gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICES_MAX 64
#define PORTABLE_AND_MAPPED 3

struct cuda_functions cu;
static _Thread_local int current_device;
static _Thread_local void *copy_streams[DEVICES_MAX];

void gpu_check(int error, const char *call)
{
    if (!error)
        return;
    warnx("%s: CUDA error %d", call, error);
    _exit(1);
}

bool gpu_is_real(void)
{
    return access("/dev/nvidiactl", F_OK) == 0;
}

static void resolve(void *library, const char *name, void *function)
{
    void *found = dlsym(library, name);
    if (!found)
        errx(1, "the CUDA driver lacks %s", name);
    memcpy(function, &found, sizeof(found));
}

static void load_driver(void)
{
    const char *path = gpu_is_real() ? "libcuda.so.1" : getenv("STAND_IN");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!library)
        errx(1, "%s", path ? dlerror() : "this machine has no GPU");

#define RESOLVE(name, ...) resolve(library, #name, &cu.name);
    CUDA_FUNCTIONS(RESOLVE)
    CU(cuInit(0));
}

void gpu_use(int device)
{
    int count, handle;
    void *context;

    if (!cu.cuInit)
        load_driver();
    CU(cuDeviceGetCount(&count));
    current_device = device % count;
    CU(cuDeviceGet(&handle, current_device));
    CU(cuDevicePrimaryCtxRetain(&context, handle));
    CU(cuCtxSetCurrent(context));
    copy_streams[current_device] = gpu_new_stream();
}

void *gpu_alloc(enum memory_kind kind, size_t bytes)
{
    uint64_t address = 0;
    void *memory = NULL;

    if (kind == ON_DEVICE) {
        CU(cuMemAlloc_v2(&address, bytes));
    } else if (kind == IN_POOL) {
        CU(cuMemAllocAsync(&address, bytes, copy_streams[current_device]));
        CU(cuStreamSynchronize(copy_streams[current_device]));
    } else if (kind == MANAGED) {
        CU(cuMemAllocManaged(&address, bytes, 1));
    } else if (posix_memalign(&memory, (size_t)getpagesize(), bytes) != 0) {
        errx(1, "out of memory");
    } else if (kind == PAGE_LOCKED) {
        CU(cuMemHostRegister_v2(memory, bytes, PORTABLE_AND_MAPPED));
    }
    return memory ?: (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

void gpu_free(enum memory_kind kind, void *memory)
{
    if (kind == PAGE_LOCKED)
        CU(cuMemHostUnregister(memory));
    if (kind >= PAGE_LOCKED)
        free(memory);
    else
        CU(cuMemFree_v2((uintptr_t)memory));
}

void gpu_enqueue_copy(void *to, const void *from, size_t bytes, void *stream)
{
    CU(cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, bytes, stream));
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    gpu_enqueue_copy(to, from, bytes, copy_streams[current_device]);
    CU(cuStreamSynchronize(copy_streams[current_device]));
}

void *gpu_new_stream(void)
{
    void *stream;
    CU(cuStreamCreate(&stream, CU_NON_BLOCKING));
    return stream;
}

_Atomic uint32_t *gpu_hold(void *stream)
{
    _Atomic uint32_t *word = gpu_alloc(PAGE_LOCKED, sizeof(*word));
    uint64_t address;

    *word = 0;
    CU(cuMemHostGetDevicePointer_v2(&address, (void *)word, 0));
    CU(cuStreamWaitValue32_v2(stream, address, 1, 0));
    return word;
}

void *gpu_load_trap(void)
{
    void *module, *kernel;
    CU(cuModuleLoadData(&module,
                        ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry fail() { trap; }\n"));
    CU(cuModuleGetFunction(&kernel, module, "fail"));
    return kernel;
}

void gpu_launch(void *kernel, void *stream)
{
    CU(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}
