/* The counts that COLLD_REPORT prints. */
#include "client/mpi/base/report.h"

#include <inttypes.h>
#include <stdio.h>

static bool enabled;
static _Atomic uint64_t counts[WAYS];

void report_enable(void)
{
    enabled = true;
}

void report_count(enum way way)
{
    if (enabled)
        counts[way]++;
}

void report_print(void)
{
    static const char *const reasons[WAYS] = {
        [WAY_USER_OP] = "user-defined op",
        [WAY_UNSUPPORTED] = "type or op that colld lacks",
        [WAY_INTERCOMMUNICATOR] = "intercommunicator",
        [WAY_NEIGHBOURS] = "neighbour collective",
        [WAY_NO_GROUP] = "communicator without a group",
    };
    if (!enabled)
        return;

    const uint64_t offloaded = counts[WAY_OFFLOADED], alone = counts[WAY_SINGLE_RANK];
    uint64_t total = offloaded;
    for (enum way way = 0; way < WAYS; way++)
        total += reasons[way] ? counts[way] : 0;

    fprintf(stderr, "colld: offloaded %" PRIu64 " of %" PRIu64 " collective calls\n", offloaded, total);
    for (enum way way = 0; way < WAYS; way++)
        if (reasons[way] && counts[way])
            fprintf(stderr, "colld: %" PRIu64 " fell through: %s\n", (uint64_t)counts[way], reasons[way]);
    if (alone)
        fprintf(stderr, "colld: %" PRIu64 " more were on communicators of size 1, and were short-cut\n",
                alone);
}
