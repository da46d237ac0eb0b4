/* The calls of a group that has been given a CUDA stream, and the thread that makes them. */
#include "client/lib/op/stream_queue.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <utlist.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/progress.h"
#include "client/lib/op/wait.h"
#include "client/lib/process/idle.h"
#include "proto/base/limit.h"
#include "proto/base/waiting.h"

#define GPU_CHECK_INTERVAL (10 * MILLISECOND)

struct stream_queue {
    struct colld_group *group;
    struct connection *connection;
    pthread_t thread;
    _Atomic size_t references; /* the group's, and one for each request */
    void *_Atomic stream;
    _Atomic size_t unfinished, unfinished_messages; /* the first includes the second */

    /* Held while a call is enqueued, so that the streams and the thread get the calls in one order. */
    pthread_mutex_t enqueuing;
    struct pinned *pinned; /* one for each context that has had a stream */

    pthread_mutex_t lock;
    pthread_cond_t added, ended;
    struct stream_call *calls; /* oldest first; the first may be running */
    struct stream_call *spare; /* so that a second wait for a request finds it released */
    bool is_closing;
};

static _Thread_local bool is_queue_thread;

bool stream_queue_is_in_use(const struct stream_queue *queue, bool is_message)
{
    return !is_queue_thread && (queue->stream != COLLD_NO_STREAM ||
                                (is_message ? queue->unfinished_messages : queue->unfinished));
}

static void queue_put(struct stream_queue *queue)
{
    struct stream_call *call, *next;
    if (--queue->references)
        return;
    LL_FOREACH_SAFE(queue->spare, call, next) {
        free(call->handle.table);
        free(call);
    }
    connection_put(queue->connection);
    free(queue);
}

/* The queue's thread */

/* Returns NULL once the queue is closing and empty. The next call often comes at once. */
static struct stream_call *await_call(struct stream_queue *queue)
{
    for (const int64_t until = clock_now() + YIELD_TIME; !queue->unfinished && clock_now() < until;)
        sched_yield();

    pthread_mutex_lock(&queue->lock);
    while (!queue->calls && !queue->is_closing)
        pthread_cond_wait(&queue->added, &queue->lock);
    struct stream_call *call = queue->calls;
    pthread_mutex_unlock(&queue->lock);
    return call;
}

/* Returns true if the group has broken. A message does not depend on the group's other ranks. */
static bool check_group(const struct stream_call *call, int64_t waited)
{
    struct colld_group *group = call->queue->group;
    const int64_t timeout = group->timeout;

    pthread_mutex_lock(&group->lock);
    failure_check(group);
    if (shm_has_failed(&group->shm, group->posted + 1))
        progress_drain(group);
    if (waited >= timeout && !group->failure)
        failure_give_up(group, COLLD_ERR_TIMEOUT,
                        "timed out after %g s behind earlier work on its CUDA stream",
                        (double)timeout / SECOND);
    const bool is_broken = group->failure && (waited >= timeout || !call->action.is_message);
    group_unlock(group);
    return is_broken;
}

/* This comes before the call takes the group's lock. If it fails, so does the call. */
static void await_stream(struct stream_call *call)
{
    static const _Atomic bool at_once = true;
    struct mirror *mirror = &call->staging.mirrors[0];
    const int64_t began = clock_now();

    while (!mirror_await(mirror, 1, call->staging.stop, LIVENESS_INTERVAL) && !mirror_error(mirror) &&
           !*call->staging.stop)
        if (check_group(call, clock_now() - began))
            call->staging.stop = &at_once;
}

static colld_status make_call(struct stream_call *call)
{
    if (call->error)
        fail(COLLD_ERR_SYSTEM, "%s", call->error);
    if (call->pinned)
        await_stream(call);

    const colld_status status = call->action.run(call);
    free(call->error);
    call->error = status == COLLD_OK ? NULL : strdup(colld_last_error());
    staging_finish(&call->staging);
    return status;
}

static void *run_queue(void *context)
{
    struct stream_queue *queue = context;

    is_queue_thread = true;
    idle_exempt_thread();
    pthread_setname_np(pthread_self(), "colld stream");
    for (struct stream_call *call; (call = await_call(queue));) {
        const colld_status status = make_call(call);
        pthread_mutex_lock(&queue->lock);
        DL_DELETE(queue->calls, call);
        queue->unfinished_messages -= call->action.is_message;
        queue->unfinished--;
        call->status = status;
        pthread_cond_broadcast(&queue->ended);
        pthread_mutex_unlock(&queue->lock);
    }
    return NULL;
}

/* The program's threads */

static colld_status queue_start(struct colld_group *group)
{
    CLEANUP(free) struct stream_queue *queue = malloc(sizeof(*queue));
    if (!queue)
        return fail_for_memory();
    *queue = (struct stream_queue){
        .group = group,
        .references = 1,
        .stream = COLLD_NO_STREAM,
        .enqueuing = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .added = PTHREAD_COND_INITIALIZER,
        .ended = PTHREAD_COND_INITIALIZER,
    };

    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    const int error = pthread_create(&queue->thread, NULL, run_queue, queue);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (error)
        return fail(COLLD_ERR_LIMIT, "cannot start the thread that makes a stream's calls: %s",
                    limit_explain(error));
    queue->connection = connection_find(group->connection->serial);
    group->queue = TAKE(queue);
    return COLLD_OK;
}

/* Otherwise the queue's thread would have to upload their outputs. The caller holds the group's lock. */
static void finish_staged_calls(struct colld_group *group)
{
    uint64_t last = 0;
    for (const struct colld_request *request = group->unfinished; request; request = request->next)
        if (request->args.staging)
            last = request->number;
    if (last) {
        group_await_unblocked(group);
        wait_for_calls(group, last);
    }
}

colld_status colld_set_stream(colld_group *group, void *stream)
{
    colld_status status = group_check(group);
    if (status != COLLD_OK || (!group->queue && stream == COLLD_NO_STREAM))
        return status;
    if (!cuda_look())
        return fail(COLLD_ERR_ARGUMENT, "this process has not loaded the CUDA driver, so it has no streams");

    if (stream != COLLD_NO_STREAM && (!group->queue || !group->queue->unfinished)) {
        pthread_mutex_lock(&group->lock);
        finish_staged_calls(group);
        status = group->queue ? COLLD_OK : queue_start(group);
        group_unlock(group);
    }
    if (status == COLLD_OK)
        group->queue->stream = stream;
    return status;
}

static struct stream_call *call_new(struct stream_queue *queue, bool needs_table)
{
    pthread_mutex_lock(&queue->lock);
    struct stream_call *call = queue->spare;
    if (call)
        queue->spare = call->next;
    pthread_mutex_unlock(&queue->lock);

    struct extent *table = call ? call->handle.table : NULL;
    if (needs_table && !table)
        table = calloc((size_t)SIDES * queue->group->shm.header.size, sizeof(*table));
    call = call ?: malloc(sizeof(*call));
    if (!call || (needs_table && !table)) {
        free(table);
        free(call);
        return NULL;
    }
    *call = (struct stream_call){.handle = {.group = queue->group, .stream_call = call, .table = table},
                                 .queue = queue,
                                 .status = COLLD_PENDING};
    return call;
}

/* The CUDA runtime makes a context current only when a thread first needs one. Until then, the buffers say
 * whose default stream is meant. */
static cuda_result find_context(void *stream, const struct coll_args *args, void **context)
{
    const cuda_result error = cuda.stream_get_context(stream, context);
    for (enum side side = INPUT; side < SIDES && error == CUDA_INVALID_CONTEXT; side++)
        if (args->buffers[side] && cuda_locate(args->buffers[side], context) == CUDA_OK && *context)
            return CUDA_OK;
    return error;
}

/* A graph would repeat the copies without the call. */
static cuda_result inspect_stream(void *stream, const struct coll_args *args, void **context)
{
    int capture = 0;
    cuda_result error = cuda_check_version() ?: find_context(stream, args, context) ?: cuda_enter(*context);
    if (error)
        return error;
    error = cuda.stream_is_capturing(stream, &capture);
    cuda_leave();
    return error ?: capture ? CUDA_CAPTURE_UNSUPPORTED : CUDA_OK;
}

/* Sets `*context` to NULL if the call needs no stream. */
static colld_status choose_context(const struct stream_queue *queue, void *stream,
                                   const struct coll_args *args, void **context)
{
    if (stream == COLLD_NO_STREAM)
        return args->signature.fault ? COLLD_OK : staging_survey(args->buffers, context);

    const cuda_result error = inspect_stream(stream, args, context);
    if (!error)
        return COLLD_OK;
    for (struct pinned *pinned = queue->pinned; pinned; pinned = pinned->next)
        pinned_check(pinned);
    return fail(COLLD_ERR_SYSTEM, "%s", cuda_explain(error));
}

static colld_status find_pinned(struct stream_queue *queue, void *context, struct pinned **out)
{
    LL_SEARCH_SCALAR(queue->pinned, *out, context, context);
    if (*out)
        return COLLD_OK;
    const colld_status status = pinned_take(context, queue->connection, out);
    if (status == COLLD_OK)
        LL_PREPEND(queue->pinned, *out);
    return status;
}

/* A call on GPU memory that has no stream goes on the pinned buffer's own. */
static colld_status plan_copies(struct stream_call *call, uint32_t group_size)
{
    struct coll_args *args = &call->handle.args;
    void *stream = call->queue->stream, *context = NULL;
    struct pinned *pinned = NULL;

    colld_status status = choose_context(call->queue, stream, args, &context);
    args->residence = context ? ON_GPU : ON_HOST;
    if (status == COLLD_OK && context)
        status = find_pinned(call->queue, context, &pinned);
    if (!pinned)
        return status;

    call->staging.stop = &call->queue->group->aborted;
    status = staging_plan_ahead(&call->staging, args, group_size, !call->action.is_message, pinned,
                                stream == COLLD_NO_STREAM ? pinned->own_stream : stream);
    if (status == COLLD_OK) {
        call->pinned = pinned;
        args->staging = &call->staging;
    }
    return status;
}

/* The thread gets the call first, since the driver may block until the stream has taken some of the copies.
 */
static void enqueue(struct stream_call *call, uint32_t group_size)
{
    struct stream_queue *queue = call->queue;

    pthread_mutex_lock(&queue->enqueuing);
    /* A call that fails here still takes its turn, so that every rank gets an error. */
    if (plan_copies(call, group_size) != COLLD_OK) {
        call->error = strdup(colld_last_error());
        call->handle.args.signature.fault = FAULT_GPU;
    }

    pthread_mutex_lock(&queue->lock);
    DL_APPEND(queue->calls, call);
    queue->unfinished_messages += call->action.is_message;
    queue->unfinished++;
    pthread_cond_signal(&queue->added);
    pthread_mutex_unlock(&queue->lock);

    if (call->pinned) {
        staging_enqueue(&call->staging);
        if (mirror_error(&call->staging.mirrors[0]))
            pinned_check(call->pinned);
    }
    pthread_mutex_unlock(&queue->enqueuing);
}

colld_status stream_queue_add(struct colld_group *group, const struct user_args *user_args,
                              const struct coll_args *args, struct stream_action action,
                              colld_request **request)
{
    const colld_status status = group_check(group);
    if (status != COLLD_OK)
        return status;

    const uint32_t size = action.is_message ? 2 : group->shm.header.size;
    struct stream_call *call =
        call_new(group->queue, args ? args->blocks[INPUT].extents || args->blocks[OUTPUT].extents
                                    : collectives[user_args->collective].varied);
    if (!call) {
        colld_abort(group, "it ran out of memory");
        return fail_for_memory();
    }

    call->action = action;
    if (args) {
        call->handle.args = *args;
        coll_args_move_extents(&call->handle.args, size, call->handle.table);
    } else {
        call->handle.user_args = *user_args;
        coll_args_make(&call->handle.args, user_args, action.is_message ? action.receives : group->rank, size,
                       call->handle.table);
    }
    call->queue->references++;
    enqueue(call, size);
    *request = &call->handle;
    return COLLD_OK;
}

/* Any of the queued calls may be in a context that has failed. */
static void check_gpus(struct stream_queue *queue)
{
    if (pthread_mutex_trylock(&queue->enqueuing) != 0)
        return;
    for (struct pinned *pinned = queue->pinned; pinned; pinned = pinned->next)
        pinned_check(pinned);
    pthread_mutex_unlock(&queue->enqueuing);
}

static void sleep_until_ended(struct stream_call *call, int64_t until)
{
    struct stream_queue *queue = call->queue;
    const struct timespec deadline = clock_timespec(until);

    pthread_mutex_lock(&queue->lock);
    if (call->status == COLLD_PENDING)
        pthread_cond_clockwait(&queue->ended, &queue->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&queue->lock);
}

/* Returns false if the deadline passes first. */
static bool await_end(struct stream_call *call, int64_t until)
{
    const int64_t began = clock_now();

    for (int64_t now = began; call->status == COLLD_PENDING; now = clock_now()) {
        if (now < until && now - began < YIELD_TIME) {
            sched_yield();
            continue;
        }
        check_gpus(call->queue);
        if (now >= until)
            return false;
        const int64_t interval = wait_run_hook() ? wait_poll_interval(now - began) : GPU_CHECK_INTERVAL,
                      idle = idle_run();
        sleep_until_ended(call, MIN(until, now + MIN(interval, idle)));
    }
    return true;
}

colld_status stream_queue_wait(struct stream_call *call, int64_t until, int *source)
{
    struct stream_queue *queue = call->queue;
    if (queue->connection->inherited)
        return fail(COLLD_ERR_ARGUMENT, "the request belongs to the process that this one was forked from");
    if (!await_end(call, until))
        return COLLD_PENDING;

    const colld_status status = call->status;
    if (status != COLLD_OK)
        fail(status, "%s", call->error ?: "a call has failed, and there was no memory to keep the cause");
    if (call->action.receives)
        *source = call->action.peer;
    free(call->error);
    call->handle.released = true;

    pthread_mutex_lock(&queue->lock);
    LL_PREPEND(queue->spare, call);
    pthread_mutex_unlock(&queue->lock);
    queue_put(queue);
    return status;
}

void stream_queue_close(struct colld_group *group)
{
    struct stream_queue *queue = group->queue;
    if (!queue)
        return;

    if (queue->unfinished)
        colld_abort(group, "it left before its calls had finished");
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_cond_signal(&queue->added);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);

    pthread_mutex_lock(&queue->enqueuing);
    for (struct pinned *pinned; (pinned = queue->pinned); pinned_give(pinned))
        queue->pinned = pinned->next;
    pthread_mutex_unlock(&queue->enqueuing);
    group->queue = NULL;
    queue_put(queue);
}
