/* A queue of work items for one thread's event loop. It is the only way that the threads talk. */
#pragma once

#include <event2/event.h>

#include "proto/base/base.h"

struct workqueue;

/* `note` is a copy of what was posted, and lasts only for the call. */
typedef void work_fn(void *owner, void *note);

int workqueue_new(struct event_base *base, void *owner, struct workqueue **out);
/* Drops the work items that have not run. */
void workqueue_free(struct workqueue *workqueue);

/* From any thread. Work items run in the order posted. None may be lost, so this waits for memory if it must.
 */
void workqueue_post(struct workqueue *workqueue, work_fn *run, const void *note, size_t bytes);
