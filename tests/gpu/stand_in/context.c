/* The stand-in's devices and contexts. */
#include "tests/gpu/stand_in/stand_in.h"

#define STACK_DEPTH 8
#define INIT_MICROSECONDS 20000

struct driver driver = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static _Thread_local struct context *stack[STACK_DEPTH];
static _Thread_local int depth;
static bool is_forked;

struct context *context_current(void)
{
    return stack[depth];
}

int driver_enter(enum need need)
{
    pthread_mutex_lock(&driver.lock);
    while (driver.is_exclusive)
        pthread_cond_wait(&driver.changed, &driver.lock);
    if (!driver.is_initialized)
        return CU_NOT_INITIALIZED;
    if (need == NEEDS_INIT)
        return 0;
    return context_current() ? context_current()->error : CU_INVALID_CONTEXT;
}

static void disable_in_child(void)
{
    driver = (struct driver){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    is_forked = true;
}

/* The real one takes far longer. */
int cuInit(UNUSED unsigned flags)
{
    CLEANUP(driver_leave) const int refusal = driver_enter(NEEDS_INIT);
    if (!refusal || is_forked)
        return refusal;

    usleep(INIT_MICROSECONDS);
    pthread_atfork(NULL, NULL, disable_in_child);
    for (int device = 0; device < DEVICES; device++)
        driver.contexts[device].device = device;
    driver.is_initialized = true;
    return 0;
}

int cuGetErrorName(int error, const char **name)
{
    static const struct {
        int error;
        const char *name;
    } names[] = {
        {CU_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
        {CU_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
        {CU_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED"},
        {CU_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT"},
        {CU_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE"},
        {CU_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED"},
    };

    *name = NULL;
    for (size_t i = 0; i < LENGTH(names); i++)
        if (names[i].error == error)
            *name = names[i].name;
    return *name ? 0 : CU_INVALID_VALUE;
}

int cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    *count = DEVICES;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    ENTER(NEEDS_INIT);
    *device = ordinal;
    return (unsigned)ordinal < DEVICES ? 0 : CU_INVALID_DEVICE;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ENTER(NEEDS_INIT);
    if ((unsigned)device >= DEVICES)
        return CU_INVALID_DEVICE;
    *context = &driver.contexts[device];
    return 0;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    ENTER(NEEDS_INIT);
    if ((unsigned)device >= DEVICES)
        return CU_INVALID_DEVICE;
    streams_reset(&driver.contexts[device]);
    memory_reset(&driver.contexts[device]);
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    ENTER(NEEDS_INIT);
    stack[depth] = context;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    ENTER(NEEDS_INIT);
    *context = context_current();
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    ENTER(NEEDS_INIT);
    if (!context || depth + 1 == STACK_DEPTH)
        return CU_INVALID_CONTEXT;
    stack[++depth] = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    ENTER(NEEDS_INIT);
    if (!depth)
        abort();
    *context = stack[depth--];
    return 0;
}

int cuCtxSynchronize(void)
{
    ENTER(NEEDS_CONTEXT);
    return streams_synchronize(context_current());
}
