/* Prints the nftables rules. They come from colld, which alone reads the configuration. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "client/ctl/report.h"
#include "client/ctl/run/cluster.h"

static char **add_option(char **end, const char *name, const char *value)
{
    if (value) {
        *end++ = (char *)name;
        *end++ = (char *)value;
    }
    return end;
}

/* If colld refuses, it has said why. */
static enum outcome write_rules(const struct options *options, int output)
{
    char program[PATH_MAX];
    cluster_find_daemon(program);
    char *argv[9] = {program, "--firewall"}, **end = argv + 2;
    end = add_option(end, "--config", options->config);
    end = add_option(end, "--name", options->name);
    add_option(end, "--user", options->user);

    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
                          ?: posix_spawnp(&pid, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(OUTCOME_FAILED, "cannot run %s: %s", program, strerror(error));

    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return fail(OUTCOME_FAILED, "%s did not finish", program);
    return WEXITSTATUS(status) ? OUTCOME_FAILED : OUTCOME_OK;
}

enum outcome verb_firewall(const struct options *options)
{
    if (!options->json)
        return write_rules(options, STDOUT_FILENO);

    CLEANUP(close) const int fd = memfd_create("rules", MFD_CLOEXEC);
    if (fd < 0)
        return fail(OUTCOME_FAILED, "cannot make a file in memory: %m");
    const enum outcome outcome = write_rules(options, fd);
    if (outcome)
        return outcome;

    const size_t length = (size_t)lseek(fd, 0, SEEK_END);
    CLEANUP(free) char *rules = must(malloc(length));
    if (pread(fd, rules, length, 0) != (ssize_t)length)
        return fail(OUTCOME_FAILED, "cannot read the rules: %m");
    report_json(json_pack("{s:s%}", "rules", rules, length));
    return OUTCOME_OK;
}
