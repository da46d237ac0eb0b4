/* Commands that set a test's scene. */
#pragma once

#include "tests/harness/cluster.h"

/* It must succeed. */
static inline void run_shell(const char *command)
{
    const pid_t pid = child_fork();
    if (pid == 0) {
        execlp("sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    assert_int_equal(child_wait(pid), 0);
}
