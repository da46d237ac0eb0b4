/* Kills the orphans that ranks leave behind, such as the program under a killed wrapper script. */
#include "client/ctl/run/orphans.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The oldest children first, as many as fit. */
static size_t list_children(pid_t *pids, size_t limit)
{
    FILE *file = fopen("/proc/thread-self/children", "re");
    if (!file)
        return 0;
    size_t count = 0;
    char word[16];
    while (count < limit && fscanf(file, "%15s", word) == 1)
        pids[count++] = (pid_t)strtol(word, NULL, 10);
    fclose(file);
    return count;
}

void orphans_adopt(struct orphans *orphans)
{
    orphans->inherited_count = list_children(orphans->inherited, LENGTH(orphans->inherited));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool is_inherited(const struct orphans *orphans, pid_t pid)
{
    for (size_t i = 0; i < orphans->inherited_count; i++)
        if (orphans->inherited[i] == pid)
            return true;
    return false;
}

/* The first waitpid proves that the pid is a child's. /proc does not, since it may belong to another pid
 * namespace. */
static bool end_child(pid_t pid)
{
    const pid_t ended = waitpid(pid, NULL, WNOHANG);
    return ended == pid || (ended == 0 && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
}

void orphans_kill(const struct orphans *orphans)
{
    /* Each round makes orphans of the next generation. */
    for (bool killed = true; killed;) {
        killed = false;
        pid_t children[2 * LENGTH(orphans->inherited)];
        const size_t count = list_children(children, LENGTH(children));
        for (size_t i = 0; i < count; i++)
            if (!is_inherited(orphans, children[i]))
                killed |= end_child(children[i]);
    }
}
