/* Runs another program, and captures its output. */
#pragma once

struct captured {
    char *output, *errors;
    int status; /* its exit status */
};

/* Runs a program to its end, and fills in `captured`, which must be zeroed. Returns 0, or -errno if it
 * could not be run or was killed. */
int program_run(char *const *argv, struct captured *captured);

/* Frees the captured text. */
void captured_cleanup(struct captured *captured);

/* Like program_run, for colld, which is the only parser of the configuration. `action` is a flag such as
 * "--check-config". `config`, `name` and `user` may be NULL. */
int program_run_daemon(const char *action, const char *config, const char *name, const char *user,
                       struct captured *captured);
