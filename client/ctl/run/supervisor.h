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
struct crew {
    const char *sole_name; /* if it has one child, which goes by that and not by noun and number */
    const char *noun; /* what a message calls one */
    struct child *children;
    uint32_t started, running;
    bool failed; /* one has ended badly; the user was told of the first, unless the run was interrupted */
};

struct supervisor {
    struct crew ranks, daemons;
    int interruption; /* the last signal that asked collctl to stop, or 0 */
    sigset_t awaited, original_mask;
};

/* From here on, signals that would end collctl are held for supervisor_wait, so that it can clean up. */
int supervisor_open(struct supervisor *supervisor, uint32_t ranks, uint32_t daemons);

/* Ends collctl by the signal that interrupted it, if one did, as its shell expects. */
void supervisor_close(struct supervisor *supervisor);

/* Starts a child that dies with collctl. `prepare` runs in it before the exec; both return 0 or -errno. */
int supervisor_start(struct supervisor *supervisor, struct crew *crew, char *const argv[],
                     int (*prepare)(const void *context), const void *context);

/* Waits for a child's end, an interruption or the deadline. False unless it was a child's end. */
bool supervisor_wait(struct supervisor *supervisor, int64_t deadline);

/* Gives the crew a few seconds to end. A new interruption cuts them short. */
void supervisor_linger(struct supervisor *supervisor, const struct crew *crew);

/* Ends the crew by SIGTERM, and after lingering by SIGKILL. */
void supervisor_stop(struct supervisor *supervisor, const struct crew *crew);
