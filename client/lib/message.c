/* colld_send and colld_recv, and waiting for them. */
#include "client/lib/message.h"

#include <stdio.h>
#include <utlist.h>

#include "client/lib/op/failure.h"
#include "client/lib/op/request.h"
#include "client/lib/op/stream_queue.h"
#include "client/lib/op/wait.h"
#include "client/lib/process/backoff.h"
#include "client/lib/process/idle.h"

DEFINE_CLEANUP(void *, colld_free)

static _Thread_local int last_source = COLLD_ANY_RANK;

int colld_last_source(void)
{
    return last_source;
}

/* Releases a finished message and the mailbox's lock, and returns the message's status. */
static colld_status collect(struct message *message)
{
    struct mailbox *mailbox = message->mailbox;
    const colld_status status = message->status;

    if (status != COLLD_OK)
        fail(status, "%s",
             message->error ?: "a message has failed, and there was no memory to keep the cause");
    if (message->key.receives)
        last_source = message->source;
    free(message->error);
    message->handle.released = true;
    LL_PREPEND(mailbox->spare, message);
    pthread_mutex_unlock(&mailbox->lock);
    mailbox_put(mailbox);
    return status;
}

/* Waits without the lock. Returns false if the deadline has passed. */
static bool await_call(struct message *message, int64_t until)
{
    struct mailbox *mailbox = message->mailbox;
    struct colld_request *call = message->call;

    if (message->end)
        message->end->group->timeout = mailbox->ends.parent->timeout;
    message->is_in_wait = true;
    pthread_mutex_unlock(&mailbox->lock);
    const colld_status status = wait_for_request(call, until);
    pthread_mutex_lock(&mailbox->lock);

    /* The flag is cleared if the channel has closed, and the message has been deferred again. */
    const bool is_current = message->is_in_wait;
    message->is_in_wait = false;
    if (!is_current && status == COLLD_PENDING)
        wait_for_request(call, 0);
    if (is_current && status != COLLD_PENDING)
        mailbox_end_call(message, status);
    return !is_current || status != COLLD_PENDING;
}

/* Returns the time since `*last`, and updates that. Only frequent polls count as waiting, as in a
 * collective. */
static int64_t time_waited(int64_t *last, int64_t now)
{
    const int64_t away = now - *last;
    *last = now;
    return away < 2 * LIVENESS_INTERVAL ? away : 0;
}

/* Checks the timeout and the daemon's heartbeat, and may fail the group. */
static void check_health(struct message *message, int64_t now)
{
    struct mailbox *mailbox = message->mailbox;
    struct colld_group *parent = mailbox->ends.parent;
    char peer[RANK_TEXT_BYTES] = "any rank";

    message->waited += time_waited(&message->last_waited, now);
    pthread_mutex_lock(&parent->lock);
    /* A thread that waits for a collective counts the daemon's silence already. */
    if (!parent->unfinished || now - parent->unfinished->last_waited > 2 * LIVENESS_INTERVAL)
        failure_check_heartbeat(parent, time_waited(&mailbox->last_waited, now));
    if (message->waited >= parent->timeout) {
        if (message->key.peer != COLLD_ANY_RANK)
            snprintf(peer, sizeof(peer), "rank %d", message->key.peer);
        failure_give_up_on_message(parent, COLLD_ERR_TIMEOUT, "timed out after %g s, waiting for %s",
                                   (double)parent->timeout / SECOND, peer);
    }
    group_unlock(parent);
}

/* Senders on many channels have no one futex to wake, so this polls. Returns false if the deadline has
 * passed. */
static bool await_post(struct message *message, int64_t until, struct backoff *backoff)
{
    struct mailbox *mailbox = message->mailbox;

    mailbox_progress(mailbox);
    if (message->call || message->status != COLLD_PENDING)
        return true;

    const int64_t now = clock_now();
    check_health(message, now);
    if (now >= until)
        return false;

    pthread_mutex_unlock(&mailbox->lock);
    mailboxes_progress();
    if (!backoff_yield(backoff, now, 0)) {
        const int64_t interval = MIN(wait_poll_interval(now - backoff->since), until - now),
                      idle = idle_run();
        const struct timespec pause = clock_timespec(MIN(interval, idle));
        nanosleep(&pause, NULL);
    }
    pthread_mutex_lock(&mailbox->lock);
    return true;
}

/* The caller holds the mailbox's lock, which this releases. */
static colld_status wait_locked(struct message *message, int64_t until)
{
    struct backoff backoff = {0};

    while (message->status == COLLD_PENDING) {
        if (!(message->call ? await_call(message, until) : await_post(message, until, &backoff))) {
            pthread_mutex_unlock(&message->mailbox->lock);
            return COLLD_PENDING;
        }
    }
    return collect(message);
}

colld_status message_wait(struct message *message, int64_t until)
{
    struct mailbox *mailbox = message->mailbox;
    if (mailbox->connection->inherited)
        return fail(COLLD_ERR_ARGUMENT, "group \"%s\" belongs to the process that this one was forked from",
                    mailbox->name);

    pthread_mutex_lock(&mailbox->lock);
    return wait_locked(message, until);
}

static colld_status check_key(const struct colld_group *group, struct channel_key key)
{
    const char *name = group->shm.header.name;

    if (key.tag < 0)
        return message_fail(name, key.receives, key.peer, key.tag, COLLD_ERR_ARGUMENT,
                            "a tag must not be negative");
    if (key.peer >= colld_size(group) || (key.peer < 0 && !(key.peer == COLLD_ANY_RANK && key.receives)))
        return message_fail(name, key.receives, key.peer, key.tag, COLLD_ERR_ARGUMENT,
                            "the group has no such rank");
    return COLLD_OK;
}

static struct message *take_spare(struct mailbox *mailbox)
{
    struct message *message = mailbox->spare;
    if (!message)
        return malloc(sizeof(*message));
    mailbox->spare = message->next;
    return message;
}

static colld_status post(struct colld_group *group, const struct user_args *args, enum residence residence,
                         struct channel_key key, colld_request **request)
{
    struct mailbox *mailbox = mailbox_of(group);
    if (!mailbox)
        return fail_for_memory();

    pthread_mutex_lock(&mailbox->lock);
    struct message *message = take_spare(mailbox);
    if (!message) {
        pthread_mutex_unlock(&mailbox->lock);
        return fail_for_memory();
    }
    *message = (struct message){
        .handle.message = message,
        .mailbox = mailbox,
        .key = key,
        .residence = residence,
        .args = *args,
        .attended = !request || wait_is_promised(),
        .created = clock_coarse(),
        .source = COLLD_ANY_RANK,
        .status = COLLD_PENDING,
    };
    mailbox->references++;
    mailbox_add(mailbox, message);
    if (!request || message->status != COLLD_PENDING)
        return wait_locked(message, NEVER);

    *request = &message->handle;
    pthread_mutex_unlock(&mailbox->lock);
    return COLLD_OK;
}

colld_status message_wait_queued(struct stream_call *call, int64_t until)
{
    return stream_queue_wait(call, until, &last_source);
}

/* The peer would wait for a message that this rank cannot stage, so that breaks the group. */
static colld_status fail_queued(const struct stream_call *call, colld_status status)
{
    char cause[ERROR_BYTES];
    snprintf(cause, sizeof(cause), "rank %d could not use its GPU: %s", colld_rank(call->handle.group),
             colld_last_error());
    colld_abort(call->handle.group, cause);
    return message_fail(call->handle.group->shm.header.name, call->action.receives, call->action.peer,
                        call->action.tag, status, cause);
}

/* A channel may have other messages in flight, so a buffer on a GPU always bounces. */
static colld_status run_queued(struct stream_call *call)
{
    struct coll_args *args = &call->handle.args;
    const struct channel_key key = {call->action.peer, call->action.tag, call->action.receives};
    const enum side side = key.receives ? OUTPUT : INPUT;
    const bool bounces = staging_bounces(args->staging, side);

    colld_status status = args->signature.fault == FAULT_GPU ? COLLD_ERR_SYSTEM
                          : args->staging                    ? staging_begin(args->staging, args)
                                                             : COLLD_OK;
    CLEANUP(colld_free)
    void *bounce = bounces && status == COLLD_OK ? colld_alloc(args_bytes(args, side)) : NULL;
    if (bounces && status == COLLD_OK)
        status = !bounce        ? COLLD_ERR_SYSTEM
                 : key.receives ? COLLD_OK
                                : staging_download(args->staging, bounce);
    if (status != COLLD_OK)
        return fail_queued(call, status);

    struct user_args on_host = call->handle.user_args;
    if (bounce)
        on_host.buffers[INPUT] = on_host.buffers[OUTPUT] = bounce;
    status = post(call->handle.group, &on_host, ON_HOST, key, NULL);
    call->action.peer = key.receives ? last_source : key.peer;
    if (status != COLLD_OK || !bounces)
        return status;
    status = staging_upload(args->staging, NULL, bounce);
    return status == COLLD_OK ? COLLD_OK : fail_queued(call, status);
}

static colld_status start_queued(struct colld_group *group, const struct user_args *args,
                                 struct channel_key key, colld_request **request)
{
    const struct stream_action action = {run_queued, true, key.receives, key.peer, key.tag};
    colld_request *queued = NULL;
    const colld_status status = stream_queue_add(group, args, NULL, action, request ?: &queued);
    return queued ? message_wait_queued(queued->stream_call, NEVER) : status;
}

static colld_status start(struct colld_group *group, const void *buffer, size_t count, colld_type type,
                          struct channel_key key, colld_request **request)
{
    const colld_status status = group_check(group) ?: check_key(group, key);
    if (status != COLLD_OK)
        return status;
    const struct user_args args = {COLLECTIVE_BCAST, .type = (int)type, .buffers = {buffer, buffer},
                                   .count = count};
    if (stream_queue_takes_call(group, true))
        return start_queued(group, &args, key, request);

    /* Any thread may post the message, and later. That then meets a failure of the GPU again, and tells the
     * peer. */
    void *context = NULL;
    const bool on_gpu =
        cuda_is_loaded() && (staging_survey((void *const *)args.buffers, &context) || context);
    return post(group, &args, on_gpu ? ON_GPU : ON_HOST, key, request);
}

colld_status colld_send(colld_group *group, const void *buffer, size_t count, colld_type type, int peer,
                        int tag, colld_request **request)
{
    return start(group, buffer, count, type, (struct channel_key){peer, tag, false}, request);
}

colld_status colld_recv(colld_group *group, void *buffer, size_t count, colld_type type, int peer, int tag,
                        colld_request **request)
{
    return start(group, buffer, count, type, (struct channel_key){peer, tag, true}, request);
}
