/* Merges the nodes' views of each group into one finding per group. */
#pragma once

#include "diagnosis.pb-c.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

/* The replies that an inquiry has collected. */
struct evidence {
    Pb__Topic topic;
    bool named; /* the inquiry was about one name */
    int64_t stuck_after; /* how long a call may wait before it counts as stuck */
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
};

/* Merges and analyses the reports. The result points into the evidence's reports and silences, which must
 * outlive it. Returns NULL if out of memory. */
struct findings *findings_new(const struct evidence *evidence);

/* Frees the findings. Accepts NULL. */
void findings_free(struct findings *findings);
