/* The stand-in's streams and events. Nothing of a stream is ever freed, so a stale handle can be refused. */
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <utlist.h>

#include "tests/gpu/stand_in/stand_in.h"

#define QUEUE_LENGTH 128
#define LATENESS_MICROSECONDS 300
#define POLL_MICROSECONDS 100

/* The moment at which a stream has finished this many operations. */
struct event {
    const struct stream *stream;
    uint64_t count;
};

struct operation {
    enum {
        COPY,
        WAIT_VALUE,
        WRITE_VALUE,
        WAIT_EVENT,
        TRAP
    } kind;
    void *to, *from;
    size_t bytes;
    bool owns_source;
    uint32_t value;
    struct event event;
};

struct stream {
    struct stream *next;
    struct context *context;
    bool is_blocking, is_capturing, is_destroyed;
    pthread_cond_t added;
    uint64_t enqueued, finished;
    struct operation queue[QUEUE_LENGTH];
};

#define CAPTURE_MODE_RELAXED 2

static int captures;
static _Thread_local int capture_mode;

/* In the real driver, a query spoils the graph that another thread is capturing. */
static void check_query(void)
{
    if (captures && capture_mode != CAPTURE_MODE_RELAXED)
        abort();
}

static struct event end_of(const struct stream *stream)
{
    return (struct event){stream, stream->enqueued};
}

static bool has_passed(struct event event)
{
    return !event.stream || event.stream->finished >= event.count;
}

static void await(struct event event)
{
    while (!has_passed(event))
        pthread_cond_wait(&driver.changed, &driver.lock);
}

static void sleep_unlocked(useconds_t microseconds)
{
    pthread_mutex_unlock(&driver.lock);
    usleep(microseconds);
    pthread_mutex_lock(&driver.lock);
}

static void execute(const struct stream *stream, const struct operation *operation)
{
    _Atomic uint32_t *word = operation->to;

    switch (operation->kind) {
    case COPY:
        pthread_mutex_unlock(&driver.lock);
        memmove(operation->to, operation->from, operation->bytes);
        pthread_mutex_lock(&driver.lock);
        break;
    case WAIT_VALUE:
        while ((int32_t)(*word - operation->value) < 0 && !stream->context->error)
            sleep_unlocked(POLL_MICROSECONDS);
        break;
    case WRITE_VALUE:
        *word = operation->value;
        break;
    case WAIT_EVENT:
        await(operation->event);
        break;
    case TRAP:
        stream->context->error = CU_LAUNCH_FAILED;
        break;
    }
}

static void *run_stream(void *argument)
{
    struct stream *stream = argument;

    pthread_mutex_lock(&driver.lock);
    for (;;) {
        if (has_passed(end_of(stream))) {
            pthread_cond_wait(&stream->added, &driver.lock);
            sleep_unlocked(LATENESS_MICROSECONDS);
            continue;
        }
        const struct operation *operation = &stream->queue[stream->finished % QUEUE_LENGTH];
        if (!stream->context->error)
            execute(stream, operation);
        if (operation->owns_source)
            free(operation->from);
        stream->finished++;
        pthread_cond_broadcast(&driver.changed);
    }
    return NULL;
}

static struct stream *stream_new(struct context *context, bool is_blocking)
{
    struct stream *stream = malloc(sizeof(*stream));
    sigset_t all, usual;
    pthread_t thread;

    *stream =
        (struct stream){.context = context, .is_blocking = is_blocking, .added = PTHREAD_COND_INITIALIZER};
    LL_APPEND(context->streams, stream);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    if (pthread_create(&thread, NULL, run_stream, stream) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_detach(thread);
    return stream;
}

/* The handles up to 2 all stand for the default stream here. */
static bool is_default(const void *handle)
{
    return (uintptr_t)handle <= 2;
}

static struct stream *default_stream(struct context *context)
{
    return context->streams ?: stream_new(context, true);
}

/* Returns NULL unless the stream is one of the current context. */
static struct stream *stream_of(void *handle)
{
    struct stream *stream = is_default(handle) ? default_stream(context_current()) : handle;
    return stream->context == context_current() && !stream->is_destroyed ? stream : NULL;
}

static void append(struct stream *stream, struct operation operation)
{
    while (stream->enqueued - stream->finished == QUEUE_LENGTH)
        pthread_cond_wait(&driver.changed, &driver.lock);
    stream->queue[stream->enqueued++ % QUEUE_LENGTH] = operation;
    pthread_cond_signal(&stream->added);
}

/* The default stream and the blocking ones wait for each other. */
static int enqueue(void *handle, struct operation operation)
{
    struct stream *stream = stream_of(handle);
    if (!stream)
        return CU_INVALID_HANDLE;
    if (stream->is_capturing)
        abort();

    for (const struct stream *other = stream->context->streams; other; other = other->next) {
        const bool has_default = stream == stream->context->streams || other == stream->context->streams;
        if (other != stream && has_default && stream->is_blocking && other->is_blocking &&
            !has_passed(end_of(other)))
            append(stream, (struct operation){WAIT_EVENT, .event = end_of(other)});
    }
    append(stream, operation);
    return 0;
}

int streams_synchronize(struct context *context)
{
    for (const struct stream *stream = context->streams; stream; stream = stream->next)
        await(end_of(stream));
    return context->error;
}

void streams_reset(struct context *context)
{
    streams_synchronize(context);
    for (struct stream *stream = default_stream(context)->next; stream; stream = stream->next)
        stream->is_destroyed = true;
    context->error = 0;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    default_stream(context_current());
    *stream = stream_new(context_current(), flags != CU_NON_BLOCKING);
    return 0;
}

int cuStreamGetCtx(void *stream, void **context)
{
    ENTER(NEEDS_INIT);
    *context = is_default(stream) ? context_current() : ((struct stream *)stream)->context;
    return *context ? 0 : CU_INVALID_CONTEXT;
}

int cuStreamQuery(void *stream)
{
    ENTER(NEEDS_CONTEXT);
    check_query();
    return !stream_of(stream) ? CU_INVALID_HANDLE : has_passed(end_of(stream_of(stream))) ? 0 : CU_NOT_READY;
}

int cuStreamSynchronize(void *stream)
{
    ENTER(NEEDS_CONTEXT);
    if (!stream_of(stream))
        return CU_INVALID_HANDLE;
    await(end_of(stream_of(stream)));
    return context_current()->error;
}

/* A pageable source is read at once, and a copy to pageable memory is waited for. */
int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    ENTER(NEEDS_CONTEXT);
    bool to_pageable, from_pageable;
    struct operation copy = {COPY, memory_reach(to, bytes, &to_pageable),
                             memory_reach(from, bytes, &from_pageable), .bytes = bytes};
    if (!copy.to || !copy.from)
        return CU_INVALID_VALUE;

    if (from_pageable)
        copy.from = memcpy(malloc(bytes), copy.from, bytes);
    copy.owns_source = from_pageable;
    const int error = enqueue(stream, copy);
    if (!error && to_pageable)
        await(end_of(stream_of(stream)));
    return error ?: context_current()->error;
}

static int enqueue_on_word(void *stream, uint64_t word, struct operation operation)
{
    ENTER(NEEDS_CONTEXT);
    bool is_pageable;
    operation.to = memory_reach(word, sizeof(uint32_t), &is_pageable);
    return is_pageable || !operation.to ? CU_INVALID_VALUE : enqueue(stream, operation);
}

int cuStreamWaitValue32_v2(void *stream, uint64_t word, uint32_t value, unsigned flags)
{
    return flags ? CU_INVALID_VALUE
                 : enqueue_on_word(stream, word, (struct operation){WAIT_VALUE, .value = value});
}

int cuStreamWriteValue32_v2(void *stream, uint64_t word, uint32_t value, unsigned flags)
{
    return flags ? CU_INVALID_VALUE
                 : enqueue_on_word(stream, word, (struct operation){WRITE_VALUE, .value = value});
}

static int set_capturing(void *stream, bool is_capturing)
{
    ENTER(NEEDS_CONTEXT);
    if (is_default(stream) || !stream_of(stream))
        return CU_CAPTURE_UNSUPPORTED;
    stream_of(stream)->is_capturing = is_capturing;
    captures += is_capturing ? 1 : -1;
    return 0;
}

int cuStreamBeginCapture_v2(void *stream, UNUSED int mode)
{
    return set_capturing(stream, true);
}

int cuStreamEndCapture(void *stream, void **graph)
{
    *graph = NULL;
    return set_capturing(stream, false);
}

int cuStreamIsCapturing(void *stream, int *status)
{
    ENTER(NEEDS_CONTEXT);
    if (!stream_of(stream))
        return CU_INVALID_HANDLE;
    *status = stream_of(stream)->is_capturing;
    return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    const int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

int cuEventCreate(void **event, UNUSED unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    *event = calloc(1, sizeof(struct event));
    return 0;
}

int cuEventDestroy_v2(void *event)
{
    free(event);
    return 0;
}

int cuEventRecord(void *event, void *stream)
{
    ENTER(NEEDS_CONTEXT);
    const int error = enqueue(stream, (struct operation){.kind = WAIT_EVENT});
    if (!error)
        *(struct event *)event = end_of(stream_of(stream));
    return error;
}

int cuEventQuery(void *event)
{
    ENTER(NEEDS_INIT);
    const struct event *recorded = event;
    check_query();
    return !has_passed(*recorded) ? CU_NOT_READY : recorded->stream ? recorded->stream->context->error : 0;
}

int cuStreamWaitEvent(void *stream, void *event, UNUSED unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    return enqueue(stream, (struct operation){WAIT_EVENT, .event = *(const struct event *)event});
}

int cuModuleLoadData(void **module, const void *image)
{
    ENTER(NEEDS_CONTEXT);
    *module = strstr(image, "trap;");
    return *module ? 0 : CU_INVALID_VALUE;
}

int cuModuleGetFunction(void **function, void *module, UNUSED const char *name)
{
    *function = module;
    return 0;
}

int cuLaunchKernel(UNUSED void *function, UNUSED unsigned grid_x, UNUSED unsigned grid_y,
                   UNUSED unsigned grid_z, UNUSED unsigned block_x, UNUSED unsigned block_y,
                   UNUSED unsigned block_z, UNUSED unsigned shared_bytes, void *stream,
                   UNUSED void **arguments, UNUSED void **extra)
{
    ENTER(NEEDS_CONTEXT);
    return enqueue(stream, (struct operation){.kind = TRAP});
}
