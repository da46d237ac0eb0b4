/* Checks a running daemon's limits and devices. */
#include <inttypes.h>

#include "client/ctl/doctor/checks.h"

/* Each rank costs the daemon several descriptors, and each peer several more. */
#define FILES_WANTED 16384
#define NEARLY_ALL 0.9

static bool is_nearly_all(uint64_t used, uint64_t limit)
{
    return (double)used >= NEARLY_ALL * (double)limit;
}

static void check_files(struct results *results, const Pb__Health *health)
{
    static const char advice[] =
        "raise LimitNOFILE with \"systemctl edit colld\", or \"ulimit -Hn\" where it is started, and restart it";
    if (is_nearly_all(health->files, health->files_limit))
        results_problem(results, advice, "the daemon has %" PRIu64 " of its %" PRIu64 " files open",
                        health->files, health->files_limit);
    else if (health->files_limit < FILES_WANTED)
        results_warning(results, advice,
                        "the daemon may open only %" PRIu64 " files, and needs several for each rank",
                        health->files_limit);
    else
        results_ok(results, "the daemon has %" PRIu64 " of its %" PRIu64 " files open", health->files,
                   health->files_limit);
}

static void check_uses(struct results *results, const Pb__Health *health)
{
    bool near = false;
    for (size_t i = 0; i < health->n_uses; i++) {
        const Pb__Use *use = health->uses[i];
        char advice[160];
        if (!use->used || !is_nearly_all(use->used, use->limit))
            continue;
        near = true;
        snprintf(advice, sizeof(advice),
                 "see \"collctl clients\"; or raise %s_per_user in colld.conf, and run \"collctl reload\"",
                 use->resource);
        results_warning(results, advice, "user %u is at %.0f%% of its limit of %s", use->uid,
                        100 * (double)use->used / (double)MAX(use->limit, 1), use->resource);
    }
    if (!near)
        results_ok(results, "no user whom you may see is near a limit");
}

void check_limits(struct results *results, const Pb__Health *health)
{
    results->check = "limits";
    check_files(results, health);
    check_uses(results, health);
}

void check_devices(struct results *results, const Pb__Health *health)
{
    results->check = "devices";
    for (size_t i = 0; i < health->n_devices; i++) {
        const Pb__DeviceInfo *device = health->devices[i];
        if (device->up)
            results_ok(results, "%s is up at %s", device->name, device->address);
        else
            results_problem(
                results,
                "look at it with \"ip address\" and mend it; or change devices in colld.conf, and restart the daemon",
                "%s is down, or has lost the address %s", device->name, device->address);
    }
}
