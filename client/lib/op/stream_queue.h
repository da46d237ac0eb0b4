/* The calls of a group that has been given a CUDA stream.
 *
 * The caller's thread enqueues all of a call's copies on the stream, and returns. A thread of the queue's own
 * then makes the calls in order, as blocking ones. It never calls the driver for them, since a program that
 * frees GPU memory or loads a kernel may hold the driver's lock until the stream is idle. So a sticky CUDA
 * error is noticed only by the program's threads, when they wait for a call or make the next.
 *
 * A collective that is made without a stream joins the queue too, as long as earlier calls are in it. A send
 * or receive does so only if an earlier send or receive is still in it. */
#pragma once

#include "client/lib/op/group.h"
#include "client/lib/op/staging.h"

/* Makes a queued call, on the queue's thread. Sets colld_last_error on failure. */
typedef colld_status stream_runner(struct stream_call *call);

/* What a call needs besides its arguments. */
struct stream_action {
    stream_runner *run;
    bool is_message; /* then it is described as a bcast between two ranks, whose root is the sender */
    bool receives;
    int peer, tag; /* `run` may change `peer` to the source */
};

struct stream_call {
    struct colld_request handle; /* for the user; it has the call's arguments and their staging */
    struct stream_call *prev, *next;
    struct stream_queue *queue;
    struct stream_action action;
    struct staging staging;
    struct pinned *pinned; /* NULL if the call is not in a stream */
    _Atomic colld_status status;
    char *error; /* before it runs, why it could not be enqueued */
};

bool stream_queue_is_in_use(const struct stream_queue *queue, bool is_message);

/* Returns true if a call of this thread must go through stream_queue_add. Accepts a NULL group. */
static inline bool stream_queue_takes_call(const struct colld_group *group, bool is_message)
{
    const struct stream_queue *queue =
        group ? atomic_load_explicit(&group->queue, memory_order_acquire) : NULL;
    return queue && stream_queue_is_in_use(queue, is_message);
}

/* Queues a call, given by one of `user_args` and `args`. Sets `*request`, which the caller must pass to
 * colld_wait. */
colld_status stream_queue_add(struct colld_group *group, const struct user_args *user_args,
                              const struct coll_args *args, struct stream_action action,
                              colld_request **request);

/* Does colld_wait for a queued call, until a deadline from wait_deadline. Sets `*source` for a receive that
 * has ended. */
colld_status stream_queue_wait(struct stream_call *call, int64_t until, int *source);

/* Aborts the group if calls are queued, fails them, and ends the thread. Call it before leaving the group. */
void stream_queue_close(struct colld_group *group);
