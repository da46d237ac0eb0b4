/* The process's pool of page-locked buffers. */
#include "client/lib/gpu/pinned.h"

#include <utlist.h>

#include "client/lib/process/memory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pinned *idle;

/* The child has no CUDA context, and shares these buffers' pages with its parent. */
static void disown_pool(void)
{
    pthread_mutex_init(&lock, NULL);
    idle = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, disown_pool);
}

/* The context must be current. The stream must not wait for the default one, which a later call may be
 * holding until this one has ended. */
static cuda_result lock_pages(struct pinned *pinned)
{
    cuda_result error = cuda.host_register(pinned->memory, sizeof(*pinned->memory),
                                           CUDA_REGISTER_PORTABLE | CUDA_REGISTER_DEVICE_MAP);
    if (error)
        return error;
    error = cuda.host_get_device_pointer(&pinned->device_address, pinned->memory, 0)
                ?: cuda.stream_create(&pinned->own_stream, CUDA_STREAM_NON_BLOCKING);
    if (error) {
        cuda.host_unregister(pinned->memory);
        return error;
    }
    pinned->last_stream = pinned->own_stream;
    pinned->memory->arrived = pinned->memory->released = pinned->steps = 0;
    pinned->error = CUDA_OK;
    return CUDA_OK;
}

static bool is_reusable(const struct pinned *pinned, const void *context)
{
    return pinned->context == context && (pinned->last_stream == pinned->own_stream || pinned->error ||
                                          pinned->memory->arrived == pinned->steps);
}

static struct pinned *take_idle(const void *context)
{
    pthread_mutex_lock(&lock);
    struct pinned *pinned = idle;
    while (pinned && !is_reusable(pinned, context))
        pinned = pinned->next;
    if (pinned)
        LL_DELETE(idle, pinned);
    pthread_mutex_unlock(&lock);
    return pinned;
}

static colld_status pinned_new(void *context, struct connection *connection, struct pinned **out)
{
    CLEANUP(free) struct pinned *pinned = calloc(1, sizeof(*pinned));
    void *memory;
    if (!pinned)
        return fail_for_memory();

    const colld_status status =
        memory_alloc_shared(sizeof(*pinned->memory), connection, &memory, &(struct buffer){0});
    if (status != COLLD_OK)
        return status;
    pinned->context = context;
    pinned->memory = memory;
    *out = TAKE(pinned);
    return COLLD_OK;
}

/* cudaDeviceReset destroys the stream and unlocks the pages, but the context keeps its handle. */
static cuda_result prepare(struct pinned *pinned)
{
    cuda_result error = cuda_enter(pinned->context);
    if (error)
        return error;
    if (!pinned->own_stream || cuda.host_get_device_pointer(&pinned->device_address, pinned->memory, 0))
        error = lock_pages(pinned);
    cuda_leave();
    return error;
}

colld_status pinned_take(void *context, struct connection *connection, struct pinned **out)
{
    struct pinned *pinned = take_idle(context);
    const colld_status status = pinned ? COLLD_OK : pinned_new(context, connection, &pinned);
    if (!pinned)
        return status;

    /* The call reports a sticky error itself. */
    const cuda_result error = prepare(pinned);
    if (!error || pinned->error) {
        *out = pinned;
        return COLLD_OK;
    }
    pinned->last_stream = pinned->own_stream;
    pinned_give(pinned);
    if (error != CUDA_OUT_OF_MEMORY && error != CUDA_OPERATING_SYSTEM)
        return fail(COLLD_ERR_SYSTEM, "%s", cuda_explain(error));
    return fail(COLLD_ERR_SYSTEM, "cannot page-lock %zu MiB of memory: %s",
                howmany(sizeof(*pinned->memory), MIB), cuda_explain(error));
}

void pinned_give(struct pinned *pinned)
{
    if (!pinned)
        return;
    pthread_mutex_lock(&lock);
    LL_PREPEND(idle, pinned);
    pthread_mutex_unlock(&lock);
}

/* By default, a query would spoil a graph that any thread is capturing. */
cuda_result pinned_check(struct pinned *pinned)
{
    cuda_result error = cuda_enter(pinned->context);
    if (!error) {
        int mode = CUDA_CAPTURE_MODE_RELAXED;
        cuda.thread_exchange_capture_mode(&mode);
        error = cuda.stream_query(pinned->own_stream);
        cuda.thread_exchange_capture_mode(&mode);
        cuda_leave();
    }
    if (error && error != CUDA_NOT_READY)
        pinned->error = error;
    return pinned->error;
}
