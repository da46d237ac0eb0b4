/* The counts that COLLD_REPORT prints. */
#include "client/mpi/base/report.h"

#include <inttypes.h>
#include <stdio.h>

static bool enabled;
static _Atomic uint64_t counts[CHOICES];

void report_enable(void)
{
    enabled = true;
}

void report_count(enum offload_choice choice)
{
    if (enabled)
        counts[choice]++;
}

void report_print(void)
{
    static const char *const reasons[CHOICES] = {
        [CHOICE_USER_OP] = "user-defined op",
        [CHOICE_UNSUPPORTED] = "type or op that colld lacks",
        [CHOICE_INTERCOMMUNICATOR] = "intercommunicator",
        [CHOICE_NEIGHBOURS] = "neighbour collective",
        [CHOICE_NO_GROUP] = "communicator without a group",
        [CHOICE_WATCHED] = "watch mode",
    };
    if (!enabled)
        return;

    const uint64_t offloaded = counts[CHOICE_OFFLOADED], alone = counts[CHOICE_SINGLE_RANK];
    uint64_t total = 0;
    for (enum offload_choice choice = 0; choice < CHOICES; choice++)
        total += counts[choice];

    fprintf(stderr, "colld: offloaded %" PRIu64 " of %" PRIu64 " collective calls\n", offloaded, total);
    for (enum offload_choice choice = 0; choice < CHOICES; choice++)
        if (reasons[choice] && counts[choice])
            fprintf(stderr, "colld: %" PRIu64 " fell through: %s\n", (uint64_t)counts[choice],
                    reasons[choice]);
    if (alone)
        fprintf(stderr, "colld: %" PRIu64 " were on communicators of size 1, and were short-cut\n", alone);
}
