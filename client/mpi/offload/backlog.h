/* A communicator's non-blocking calls that libcolld has no room for yet.
 *
 * MPI has no limit on calls in flight, and a post must not block. So these wait here, in order. The program
 * may go on to block in MPI, where the shim does not run, so a thread posts them as room appears. That thread
 * lives only while there is a backlog, and never calls MPI. */
#pragma once

#include <pthread.h>

#include "colld.h"
#include "proto/base/base.h"

/* Embedded in the operation that is queued. */
struct backlog_entry {
    struct backlog_entry *prev, *next;
    /* Makes one non-blocking call in the group, on any thread. The backlog does not touch the entry again. */
    void (*post)(struct backlog_entry *entry);
};

struct backlog {
    colld_group *group;
    _Atomic size_t length;
    pthread_mutex_t lock; /* protects the fields below, and is held during each post */
    struct backlog_entry *entries;
    pthread_t thread;
    bool thread_runs, thread_is_joinable;
};

/* Initializes an empty backlog. Borrows `group`. */
void backlog_open(struct backlog *backlog, colld_group *group);

/* Joins the thread, after aborting the group if entries are still queued. Call it before leaving the
 * group. Safe to call twice. */
void backlog_close(struct backlog *backlog);

/* Returns true if nothing is queued and libcolld has room, so that a call may be posted directly. */
bool backlog_is_clear(struct backlog *backlog);

/* Queues an entry, and starts the thread if needed. The entry must stay valid until its `post` runs. */
void backlog_add(struct backlog *backlog, struct backlog_entry *entry);

/* Waits for room for at most `timeout_ms`, and posts the entries that fit. */
void backlog_advance(struct backlog *backlog, int timeout_ms);

/* The timeout for callers that wait in a loop. It is short because another thread may post their entry and
 * use up the room, and they would then keep waiting. */
#define BACKLOG_WAIT_MS 1

/* Returns once every entry has been posted. */
static inline void backlog_drain(struct backlog *backlog)
{
    while (backlog->length)
        backlog_advance(backlog, BACKLOG_WAIT_MS);
}
