/* Reports the faults that jobs have outlived. */
#include <inttypes.h>

#include "client/ctl/doctor/checks.h"

/* Only a fault in the last day is a warning. */
#define RECENT_SECONDS (UINT64_C(24) * 60 * 60)

static void check_resumes(struct results *results, const Pb__ResumeCount *resumes)
{
    const bool is_recent_fault = resumes->is_fault && resumes->seconds_ago < RECENT_SECONDS;

    results_note(results, is_recent_fault ? LEVEL_WARNING : LEVEL_OK,
                 is_recent_fault ? "look for the cause in \"journalctl -u colld\"" : NULL,
                 "groups resumed after %s: %" PRIu64 ", the latest %" PRIu64 " s ago", resumes->cause,
                 resumes->count, resumes->seconds_ago);
}

void check_recovery(struct results *results, const Pb__Health *health)
{
    results->check = "rails";
    for (size_t i = 0; i < health->n_dead_rails; i++)
        results_problem(
            results, "check that device and its network on both nodes; the next job tries it again",
            "%s did not reach %s when last tried, %" PRIu64 " s ago, so jobs use the other rails: %s",
            health->dead_rails[i]->device, health->dead_rails[i]->node, health->dead_rails[i]->seconds_ago,
            health->dead_rails[i]->error);

    results->check = "resumes";
    for (size_t i = 0; i < health->n_resumes; i++)
        check_resumes(results, health->resumes[i]);
}
