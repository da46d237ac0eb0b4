/* Which process waits for which, over all the groups in an inquiry's findings.
 *
 * A collective waits for all the ranks that have not made it, and a receive from any rank waits for any one.
 * So this is the AND-OR model of deadlock (Hilbrich et al., "A graph based approach for MPI deadlock
 * detection", ICS 2009). A process is released if one of its waits could end through processes that are
 * released. Those that remain can never go on. Whatever is not known counts as able to end a wait. */
#pragma once

#include "daemon/analysis/findings.h"

/* How firmly a process is held. */
enum hold {
    HOLD_NONE,
    HOLD_LIKELY, /* only another thread, or something that colld cannot see, could release it */
    HOLD_CERTAIN, /* it is deadlocked */
};

struct wait {
    struct wait *next; /* of the same process */
    const Pb__Finding *group;
    const Pb__CallView *call;
    enum {
        WAIT_FOR_ABSENT, /* the ranks that have not made this collective call */
        WAIT_FOR_PEER,
        WAIT_FOR_ANY, /* rank of the group */
        WAIT_FOR_UNKNOWN,
    } kind;
    struct process *peer;
    bool is_overdue;
    bool is_matched; /* both ends of the message are in their calls */
};

struct process {
    const Pb__RankView *view; /* in its job's largest group if it has one there, and else in any */
    const Pb__Finding *group; /* that group */
    struct process *leader; /* one process of its job, the same for all of them */
    const char *state; /* as /proc shows it, or "" */
    const Pb__Site *site;
    uint64_t last_call_ms; /* ago; UINT64_MAX if it has made none */
    uint64_t latency_ns; /* of its finished calls in all its groups */
    bool is_sole, has_requests;
    struct wait *waits;

    enum hold hold;
    bool is_awaited; /* some overdue wait names it */
    const struct wait *blocked_in; /* the overdue wait that best explains it, or NULL if it has none */
    struct process *blocked_by; /* one that this wait names, or NULL; a held one if this process is held */
};

struct wait_graph {
    const struct findings *findings;
    struct process *processes, **of_rank; /* the latter is parallel to findings->ranks */
    size_t process_count;
    struct wait *waits;
    size_t wait_count;
    uint64_t
        certain_ms; /* waits of this age have all overlapped for `stuck_after`, whenever each was reported */
};

/* Builds and analyses the graph of the groups that have not ended. Their calls and awaited ranks must have
 * been found. The times are those of struct evidence. Returns 0 or -ENOMEM. Call wait_graph_cleanup in either
 * case. */
int wait_graph_build(struct wait_graph *graph, const struct findings *findings, int64_t stuck_after,
                     int64_t spread);

void wait_graph_cleanup(struct wait_graph *graph);

/* Returns the process of the rank at `index` in a group that has not ended. */
static inline struct process *process_at(const struct wait_graph *graph, const Pb__Finding *group,
                                         size_t index)
{
    return graph->of_rank[group->ranks + index - graph->findings->ranks];
}

/* The same by the rank's number. Returns NULL if no node has reported it. */
struct process *process_of_rank(const struct wait_graph *graph, const Pb__Finding *group, uint32_t rank);
