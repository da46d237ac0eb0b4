/* Tells the journal of calls that have been stuck for stall_report. The node that notices first asks the
 * group's nodes, which keeps those from asking too, and sends all of them its summary. */
#pragma once

#include "daemon/diagnosis/inquiry.h"

struct stalls {
    struct inquiries *inquiries;
    struct event *timer;
};

int stalls_start(struct stalls *stalls, struct inquiries *inquiries);
/* Accepts zeros. */
void stalls_stop(struct stalls *stalls);

/* It looks only while there are groups. */
void stalls_watch(struct stalls *stalls);
void stalls_rest(struct stalls *stalls);

/* Some node is asking about this group. */
void stalls_note_question(struct group *group);
void stalls_take_report(const struct status *status, uint32_t node, const Pb__Stall *stall);
