/* Starts, watches and stops the processes of a run. */
#include "client/ctl/run/supervisor.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/base/clock.h"

#define GRACE (3 * SECOND)

static void hold_signals(struct supervisor *supervisor)
{
    sigemptyset(&supervisor->awaited);
    sigaddset(&supervisor->awaited, SIGCHLD);
    sigaddset(&supervisor->awaited, SIGINT);
    sigaddset(&supervisor->awaited, SIGQUIT);
    sigaddset(&supervisor->awaited, SIGTERM);

    /* A blocked signal arrives even when ignored, which would defeat nohup. */
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaddset(&supervisor->awaited, SIGHUP);

    /* Block SIGPIPE too, so that writing to a closed pipe cannot end collctl before it has cleaned up. */
    sigset_t blocked = supervisor->awaited;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &supervisor->original_mask);

    /* If it was inherited as ignored, the kernel would discard the children's statuses. */
    signal(SIGCHLD, SIG_DFL);
}

int supervisor_open(struct supervisor *supervisor, uint32_t ranks, uint32_t daemons)
{
    struct child *children = calloc(ranks + daemons, sizeof(*children));
    if (!children)
        return -ENOMEM;
    *supervisor = (struct supervisor){
        .ranks = {.noun = "rank", .children = children},
        .daemons = {.noun = "private daemon", .children = children + ranks},
    };
    hold_signals(supervisor);
    return 0;
}

void supervisor_close(struct supervisor *supervisor)
{
    free(supervisor->ranks.children);
    if (!supervisor->interruption)
        return;
    fflush(stdout);
    signal(supervisor->interruption, SIG_DFL);
    raise(supervisor->interruption);
    sigprocmask(SIG_UNBLOCK, &supervisor->awaited, NULL);
}

/* Comes after a child's other preparations, since a change of credentials would undo it. */
static int die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return getppid() == parent ? 0 : -ESRCH;
}

static int execute(char *const argv[], const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);
    return -errno;
}

int supervisor_start(struct supervisor *supervisor, struct child_set *set, char *const argv[],
                     int (*prepare)(const void *context), const void *context)
{
    /* The child's error comes back through this pipe; a successful exec closes it empty. */
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(close) const int reader = ends[0];

    const pid_t parent = getpid(), pid = fork();
    int r = pid < 0 ? -errno : 0;
    if (pid == 0) {
        r = prepare(context) ?: die_with(parent) ?: execute(argv, &supervisor->original_mask);
        _exit(write(ends[1], &r, sizeof(r)) < 0);
    }
    close(ends[1]);
    if (read(reader, &r, sizeof(r)) > 0)
        waitpid(pid, NULL, 0);
    if (r < 0)
        return r;

    set->children[set->started++] = (struct child){.pid = pid, .running = true};
    set->running++;
    return 0;
}

static void child_set_signal(const struct child_set *set, int number)
{
    for (uint32_t i = 0; i < set->started; i++)
        if (set->children[i].running)
            kill(set->children[i].pid, number);
}

static void report_failure(const struct child_set *set, uint32_t index)
{
    const struct child *child = &set->children[index];
    char numbered[64];
    snprintf(numbered, sizeof(numbered), "%s %u", set->noun, index);
    const char *name = set->sole_name ?: numbered;

    if (WIFEXITED(child->status))
        warnx("%s (pid %d) exited with status %d", name, child->pid, WEXITSTATUS(child->status));
    else
        warnx("%s (pid %d) was killed by signal %d (%s)", name, child->pid, WTERMSIG(child->status),
              strsignal(WTERMSIG(child->status)));
}

static void note_end(const struct supervisor *supervisor, struct child_set *set, pid_t pid, int status)
{
    for (uint32_t i = 0; i < set->started; i++) {
        if (!set->children[i].running || set->children[i].pid != pid)
            continue;
        set->children[i] = (struct child){.pid = pid, .status = status};
        set->running--;
        if (status && !set->failed && !supervisor->interruption)
            report_failure(set, i);
        set->failed |= status != 0;
    }
}

static bool reap(struct supervisor *supervisor, pid_t which)
{
    int status;
    const pid_t pid = waitpid(which, &status, WNOHANG);
    if (pid <= 0)
        return false;
    note_end(supervisor, &supervisor->ranks, pid, status);
    note_end(supervisor, &supervisor->daemons, pid, status);
    return true;
}

static void note_interruption(struct supervisor *supervisor, const siginfo_t *info)
{
    supervisor->interruption = info->si_signo;
    /* The terminal already sends keyboard signals to the ranks, so those are not forwarded. */
    const bool typed = info->si_code == SI_KERNEL && info->si_signo != SIGHUP;
    if (!typed)
        child_set_signal(&supervisor->ranks, info->si_signo);
}

bool supervisor_wait(struct supervisor *supervisor, int64_t deadline)
{
    const int64_t left = MAX(deadline - clock_now(), 0);
    const struct timespec timeout = clock_timespec(left);
    siginfo_t info;
    if (TEMP_FAILURE_RETRY(sigtimedwait(&supervisor->awaited, &info, &timeout)) < 0)
        return false;
    if (info.si_signo != SIGCHLD) {
        note_interruption(supervisor, &info);
        return false;
    }

    /* One SIGCHLD may stand for several exits. It names the earliest, which probably caused the rest. */
    reap(supervisor, info.si_pid);
    while (reap(supervisor, -1))
        continue;
    return true;
}

void supervisor_linger(struct supervisor *supervisor, const struct child_set *set)
{
    const int64_t deadline = clock_now() + GRACE;
    while (set->running && supervisor_wait(supervisor, deadline))
        continue;
}

void supervisor_stop(struct supervisor *supervisor, const struct child_set *set)
{
    child_set_signal(set, SIGTERM);
    supervisor_linger(supervisor, set);
    child_set_signal(set, SIGKILL);
    while (set->running)
        supervisor_wait(supervisor, NEVER);
}
