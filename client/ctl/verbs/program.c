/* Runs another program, and captures its output. */
#include "client/ctl/verbs/program.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "client/ctl/run/cluster.h"

void captured_cleanup(struct captured *captured)
{
    free(captured->output);
    free(captured->errors);
}

static int read_back(int fd, char **text)
{
    const size_t length = (size_t)lseek(fd, 0, SEEK_END);
    *text = must(calloc(length + 1, 1));
    return pread(fd, *text, length, 0) == (ssize_t)length ? 0 : -EIO;
}

int program_run(char *const *argv, struct captured *captured)
{
    CLEANUP(close) const int output = memfd_create("output", MFD_CLOEXEC);
    CLEANUP(close) const int errors = memfd_create("errors", MFD_CLOEXEC);
    if (output < 0 || errors < 0)
        return -errno;

    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
                          ?: posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO)
                          ?: posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return -error;

    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return -EINTR;
    captured->status = WEXITSTATUS(status);
    return read_back(output, &captured->output) ?: read_back(errors, &captured->errors);
}

static char **add_option(char **end, const char *name, const char *value)
{
    if (value) {
        *end++ = (char *)name;
        *end++ = (char *)value;
    }
    return end;
}

int program_run_daemon(const char *action, const char *config, const char *name, const char *user,
                       struct captured *captured)
{
    char program[PATH_MAX];
    cluster_find_daemon(program);
    char *argv[9] = {program, (char *)action}, **end = argv + 2;
    end = add_option(end, "--config", config);
    end = add_option(end, "--name", name);
    add_option(end, "--user", user);
    return program_run(argv, captured);
}
