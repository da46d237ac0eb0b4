/* Puts the nodes' views of each group together. */
#pragma once

#include "diagnosis.pb-c.h"
#include "proto/base/base.h"
#include "proto/base/clock.h"

struct evidence {
    Pb__Topic topic;
    bool named; /* the inquiry was about one name */
    int64_t patience; /* how long a call may wait before it counts as stuck */
    Pb__NodeReport **node_reports;
    Pb__Silence **silent;
    size_t node_report_count, silent_count;
    bool cut;
};

struct findings {
    Pb__Findings message;
    Pb__Finding *rows;
    size_t row_count;
    Pb__RankView **ranks, **awaited; /* each row has a stretch of both */
};

/* They point into the node reports and silences. Returns NULL if there is no memory. */
struct findings *findings_new(const struct evidence *evidence);
/* Accepts NULL. */
void findings_free(struct findings *findings);
