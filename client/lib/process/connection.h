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

/* For a request that the daemon answers at once. */
#define ANSWER_PATIENCE (60 * SECOND)

struct question;

struct connection {
    struct connection *prev, *next;
    uint64_t serial; /* never reused in this process */
    unsigned references;
    char path[PATH_MAX];
    pid_t daemon_pid;
    _Atomic int doorbells[WORKERS_MAX]; /* -1 until needed, but for the first */
    bool inherited; /* this process is a fork of the one that connected */
    _Atomic bool lost;
    pthread_mutex_t attaching; /* held while a doorbell is asked for */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t answered;
    struct channel channel;
    struct question *questions;
    uint32_t last_id;
    bool listening; /* a thread is polling on behalf of all */
};

/* Connects if need be. The connection closes with its last reference. */
colld_status connection_get(int64_t deadline, struct connection **out);
/* The open connection with this serial, or NULL. */
struct connection *connection_find(uint64_t serial);
void connection_put(struct connection *connection);
DEFINE_CLEANUP(struct connection *, connection_put)

struct answer {
    Pb__Reply *reply;
    int fd;
};

#define ANSWER_NONE ((struct answer){.fd = -1})
void answer_cleanup(struct answer *answer);

/* Sends a request, with `passed_fd` unless that is -1, and waits for the reply. A refusal comes back as
 * its status and sentence. A daemon that has not replied by the deadline counts as lost. */
colld_status connection_ask(struct connection *connection, Pb__Request *request, int passed_fd,
                            int64_t deadline, struct answer *answer);

/* Sends a request that has no reply. */
void connection_tell(struct connection *connection, Pb__Request *request);

/* The doorbell of one of the daemon's data threads, which lasts as long as the connection. */
colld_status connection_doorbell(struct connection *connection, uint32_t worker, int64_t deadline,
                                 int *doorbell);

/* Has the thread look at a group's shared segment. */
void doorbell_ring(int doorbell, uint32_t handle);

/* Whether the thread has let go of this process's memory for good, by dying or otherwise. */
bool doorbell_is_closed(int doorbell);
