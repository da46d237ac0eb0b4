/* Checks whether the daemon is older than its executable or its configuration. */
#include <string.h>

#include "client/ctl/doctor/checks.h"

#define RELOAD "run \"systemctl reload colld\", or without the service \"collctl reload\""
#define RESTART "run \"systemctl restart colld\""

void check_executable(struct results *results, const Pb__Health *health)
{
    results->check = "program";
    if (*health->replaced_executable)
        results_warning(results, RESTART, "%s has been replaced or deleted since the daemon started",
                        health->replaced_executable);
}

/* Another list of nodes is a problem, because jobs on the new nodes fail. Other keys only get a warning. */
static void report_keys(struct results *results, char *const *keys, size_t count, const char *advice)
{
    char others[1024] = "";
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(others);
        if (strcmp(keys[i], "nodes") == 0)
            results_problem(results, advice,
                            "the list of nodes on disk is not the one that the daemon runs with");
        else
            snprintf(others + length, sizeof(others) - length, "%s%s", length ? ", " : "", keys[i]);
    }
    if (*others)
        results_warning(results, advice,
                        "the daemon does not run with these settings as they are on disk: %s", others);
}

void check_pending_changes(struct results *results, const Pb__PendingChanges *pending)
{
    results->check = "settings";
    if (!pending)
        return results_unchecked(results, "run \"sudo collctl doctor\"",
                                 "the daemon has not told user %u whether its settings are those on disk",
                                 geteuid());
    if (*pending->error)
        return results_problem(
            results, "mend the file, or let the daemon's user read it; the service cannot see /home or /tmp",
            "the daemon cannot load its settings again: %s", pending->error);

    report_keys(results, pending->at_reload, pending->n_at_reload, RELOAD);
    report_keys(results, pending->at_restart, pending->n_at_restart, RESTART);
}
