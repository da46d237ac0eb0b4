/* Starts, watches and stops the processes of a run. */
#pragma once

#include <signal.h>

#include "proto/base/base.h"

struct child {
    pid_t pid;
    bool running;
    int status; /* from waitpid */
};

/* Children of one kind, numbered in the order that they were started. */
struct child_set {
    const char *sole_name; /* if set, messages call the only child this, instead of by noun and number */
    const char *noun; /* what a message calls one */
    struct child *children;
    uint32_t started, running;
    bool failed; /* a child has failed; the first failure was printed, unless the run was interrupted */
};

struct supervisor {
    struct child_set ranks, daemons;
    int interruption; /* the last signal that asked collctl to stop, or 0 */
    sigset_t awaited, original_mask;
};

/* Allocates room for the children, and blocks the termination signals so that supervisor_wait receives
 * them and collctl can clean up. Returns 0 or -ENOMEM. */
int supervisor_open(struct supervisor *supervisor, uint32_t ranks, uint32_t daemons);

/* Frees the supervisor. If a signal interrupted the run, re-raises it to end collctl, as a shell expects. */
void supervisor_close(struct supervisor *supervisor);

/* Starts a child that dies with collctl. `prepare` runs in it before the exec; both return 0 or -errno. */
int supervisor_start(struct supervisor *supervisor, struct child_set *set, char *const argv[],
                     int (*prepare)(const void *context), const void *context);

/* Waits for a child to end, an interrupting signal or the deadline. Returns true if a child ended. */
bool supervisor_wait(struct supervisor *supervisor, int64_t deadline);

/* Waits a few seconds for these children to end. A new interrupting signal ends the wait. */
void supervisor_linger(struct supervisor *supervisor, const struct child_set *set);

/* Sends SIGTERM to these children, and SIGKILL a few seconds later. Returns when all have ended. */
void supervisor_stop(struct supervisor *supervisor, const struct child_set *set);
