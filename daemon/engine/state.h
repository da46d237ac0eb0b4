/* What the data thread's loop shares with its work items. */
#pragma once

#include <pthread.h>

#include "daemon/engine/busy_poll.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/op/runner.h"
#include "daemon/engine/workqueue.h"
#include "proto/base/yield.h"

struct doorbell {
    struct doorbell *prev, *next;
    struct engine *engine;
    int fd;
    struct event *event;
};

struct engine {
    /* Fixed once the thread runs. */
    struct engine_owner owner;
    struct workqueue *inbox, *outbox;
    pthread_t thread;
    bool started;

    _Atomic bool ping_pending;

    /* The thread's own. */
    struct event_base *base;
    struct rails *rails;
    struct staging_buffer_pool pool;
    struct runner *by_handle, *by_generation, *awake, *unwanted, *quiescing;
    unsigned awake_count;
    struct doorbell *doorbells;
    struct yielder yielder;
    struct busy_poll busy_poll;
    int64_t kept_waiting; /* when a group last rang while the thread was polling others */
    bool stopping;
};

/* For the data thread. */
struct runner *engine_find(const struct engine *engine, uint32_t handle);
void engine_wake(struct runner *runner);

/* Work items for the main thread, whose note is a handle. */
work_fn report_removed;

void report_out_of_memory(const struct runner *runner);
void report_link_change(void *engine, const struct link_report *report);
void report_link_failure(void *context, const struct link *link, const char *why);
