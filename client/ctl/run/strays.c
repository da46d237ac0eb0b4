/* Ends the processes that ranks leave behind, such as the program under a killed wrapper script. */
#include "client/ctl/run/strays.h"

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

void strays_adopt(struct strays *strays)
{
    strays->inherited_count = list_children(strays->inherited, LENGTH(strays->inherited));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool is_inherited(const struct strays *strays, pid_t pid)
{
    for (size_t i = 0; i < strays->inherited_count; i++)
        if (strays->inherited[i] == pid)
            return true;
    return false;
}

/* The first wait proves that the number is a child's, which /proc of another pid namespace does not. */
static bool end_child(pid_t pid)
{
    const pid_t ended = waitpid(pid, NULL, WNOHANG);
    return ended == pid || (ended == 0 && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
}

void strays_kill(const struct strays *strays)
{
    /* Each round makes orphans of the next generation. */
    for (bool killed = true; killed;) {
        killed = false;
        pid_t children[2 * LENGTH(strays->inherited)];
        const size_t count = list_children(children, LENGTH(children));
        for (size_t i = 0; i < count; i++)
            if (!is_inherited(strays, children[i]))
                killed |= end_child(children[i]);
    }
}
