/* Runs shell commands that set up a test. */
#pragma once

#include "tests/harness/cluster.h"

/* Fails the test unless the command succeeds. */
static inline void run_shell(const char *command)
{
    const pid_t pid = child_fork();
    if (pid == 0) {
        execlp("sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    assert_int_equal(child_wait(pid), 0);
}
