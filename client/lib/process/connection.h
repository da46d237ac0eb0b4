/* The process's one connection to its daemon, shared by all its groups and threads. */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "client/lib/process/error.h"
#include "control.pb-c.h"
#include "proto/base/clock.h"
#include "proto/socket/channel.h"

/* How often a rank makes sure that its daemon is still there. */
#define LIVENESS_INTERVAL (50 * MILLISECOND)

/* The timeout for a request that the daemon answers immediately. */
#define ANSWER_TIMEOUT (60 * SECOND)

struct connection {
    struct connection *prev, *next;
    uint64_t serial; /* never reused in this process */
    unsigned references;
    char path[PATH_MAX];
    pid_t daemon_pid;
    _Atomic int doorbells[WORKERS_MAX]; /* -1 until needed; the first is opened on connecting */
    bool inherited; /* this process is a fork of the one that connected */
    _Atomic bool lost;
    pthread_mutex_t attaching; /* held while a doorbell is asked for */

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t answered;
    struct channel channel;
    struct pending_request *pending;
    uint32_t last_id;
    bool listening; /* a thread is polling on behalf of all */
};

/* Takes a reference to the connection, connecting first if there is no live one. */
colld_status connection_get(int64_t deadline, struct connection **out);

/* Returns a new reference to the connection with this serial, or NULL. */
struct connection *connection_find(uint64_t serial);

/* Drops a reference. The last one closes the connection. */
void connection_put(struct connection *connection);
DEFINE_CLEANUP(struct connection *, connection_put)

struct answer {
    Pb__Reply *reply;
    int fd;
};

#define ANSWER_NONE ((struct answer){.fd = -1})

/* Frees the reply and closes its descriptor. Accepts ANSWER_NONE. */
void answer_cleanup(struct answer *answer);

/* Sends a request and waits for the reply. Borrows `passed_fd`, which may be -1. `answer` starts as
 * ANSWER_NONE, and the caller cleans it up. If the daemon refuses, returns its status and sets
 * colld_last_error. If the deadline passes, the connection is marked lost. */
colld_status connection_request(struct connection *connection, Pb__Request *request, int passed_fd,
                                int64_t deadline, struct answer *answer);

/* Sends a request that has no reply. If it cannot be sent, the connection is marked lost. */
void connection_notify(struct connection *connection, Pb__Request *request);

/* Gets the doorbell socket of one of the daemon's data threads. The connection owns the descriptor. */
colld_status connection_doorbell(struct connection *connection, uint32_t worker, int64_t deadline,
                                 int *doorbell);

/* Wakes the data thread, to poll the shared segment of the group with this handle. */
void doorbell_ring(int doorbell, uint32_t handle);

/* Returns true if the data thread has closed its end or died. It will not touch this process's memory
 * again. */
bool doorbell_is_closed(int doorbell);
