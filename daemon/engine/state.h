/* The engine's private state, shared by its loop (engine.c) and its work items (commands.c). */
#pragma once

#include <pthread.h>

#include "daemon/engine/engine.h"
#include "daemon/engine/op/runner.h"
#include "daemon/engine/workqueue.h"
#include "proto/base/waiting.h"

struct doorbell {
    struct doorbell *prev, *next;
    struct engine *engine;
    int fd;
    struct event *event;
};

struct engine {
    /* Read-only once the thread has started. */
    struct engine_owner owner;
    struct workqueue *inbox, *outbox;
    pthread_t thread;
    bool started;

    _Atomic bool ping_pending;

    /* Used only by the data thread. */
    struct event_base *base;
    struct rails *rails;
    struct staging_buffer_pool pool;
    struct runner *by_handle, *by_generation, *awake, *removing, *stopping_runners;
    unsigned awake_count;
    struct doorbell *doorbells;
    /* A yield is slow whenever ranks compute on this core. That says nothing about the times when they
     * wait. */
    struct waiter ranks_compute, ranks_wait;
    int64_t kept_waiting; /* when a sleeping group's doorbell last rang while others were being polled */
    bool stopping;
};

/* Returns the runner with this handle, or NULL. Data thread only. */
struct runner *engine_find(const struct engine *engine, uint32_t handle);
/* Puts a runner on the list of those that are polled, and resets its idle time. Data thread only. */
void engine_wake(struct runner *runner);

/* A work item for the main thread that calls the `removed` callback. Its argument is the handle. */
work_fn report_removed;

/* These call the main thread's `halted`, `finished` and `stopped`. Data thread only. */
void report_halt(const struct runner *runner);
void report_finished(struct runner *runner);
void report_stopped(const struct runner *runner, struct position position);
/* Tells the main thread that no link has reached one of a runner's nodes for peer_timeout. */
void report_unreached(const struct runner *runner, uint32_t group_node);
/* A rails callback that forwards a link's new state to the main thread. */
void report_link_change(void *engine, const struct link_report *report);
/* A rails callback that reports every route that depended on a failed link, and stops the runners
 * affected. */
void report_link_failure(void *context, const struct link *link, const char *why);
