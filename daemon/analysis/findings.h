/* Merges the nodes' views of each group into one finding per group, and selects those asked about. */
#pragma once

#include "diagnosis.pb-c.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

/* The replies that an inquiry has collected. */
struct evidence {
    Pb__Topic topic;
    const char *name; /* as in the inquiry; NULL or "" for all */
    int64_t stuck_after; /* how long a call may wait before it counts as stuck */
    int64_t spread; /* no two of the reports were made further apart than this */
    Pb__NodeReport **reports;
    Pb__Silence **silent;
    size_t report_count, silent_count;
    bool cut; /* some data was omitted, for its size or for lack of memory */
};

struct findings {
    Pb__Findings message;
    Pb__Finding *rows;
    size_t row_count;
    Pb__RankView **ranks, **awaited; /* each row uses a slice of both */
    size_t rank_count;
    Pb__Job **jobs; /* all of them; the message lists those of interest */
    size_t job_count;
};

/* Merges and analyses the reports. The result points into the evidence's reports and silences, which must
 * outlive it. Returns NULL if out of memory. */
struct findings *findings_new(const struct evidence *evidence);

/* Frees the findings. Accepts NULL. */
void findings_free(struct findings *findings);
