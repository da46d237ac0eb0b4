/* A queue of function calls for one thread's event loop. Threads send each other messages only this way. */
#pragma once

#include <event2/event.h>

#include "proto/base/base.h"

struct workqueue;

/* `arg` is a copy of the posted argument, and is valid only during the call. */
typedef void work_fn(void *owner, void *arg);

/* Creates a queue whose items run on `base` and are passed `owner`. Returns 0 or a negative errno. */
int workqueue_new(struct event_base *base, void *owner, struct workqueue **out);
/* Frees the queue, and drops the items that have not run. Accepts NULL. */
void workqueue_free(struct workqueue *workqueue);

/* Queues a call of `run` with a copy of `arg`, from any thread. Items run in the order posted. None may
 * be lost, so this blocks until memory is available. */
void workqueue_post(struct workqueue *workqueue, work_fn *run, const void *arg, size_t bytes);
