/* Runs another program for what it prints. */
#pragma once

struct printed {
    char *output, *errors;
    int status; /* of its exit */
};

/* Returns 0, or -errno if it could not be run or was killed. `printed` starts as zeros. */
int program_run(char *const *argv, struct printed *printed);
void printed_cleanup(struct printed *printed);

/* The same for colld, which alone reads the configuration. `action` is one of its flags; the others may be
 * NULL. */
int program_run_daemon(const char *action, const char *config, const char *name, const char *user,
                       struct printed *printed);
