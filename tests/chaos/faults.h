/* The kinds of fault: how each is applied and lifted, and what it must do to a job. */
#pragma once

#include "tests/chaos/workload.h"

/* Long enough that a loaded machine does not trip them. */
#define PEER_TIMEOUT "3s"
#define CALL_TIMEOUT_MS 2000

struct fault {
    const struct fault_kind *kind;
    struct workload *workload; /* that it is aimed at */
    int rank, node; /* where it strikes */
    pid_t daemon; /* of that node, when it struck */
    int second_rank; /* for a kind that strikes twice; not `rank` */
    int microseconds; /* that a brief fault lasts, or that pass between two strikes */
    bool shrink; /* whether the survivors of the jobs that it breaks carry on */
};

enum fault_scope {
    SCOPE_RANK, /* one job */
    SCOPE_DAEMON, /* every job on the node */
    SCOPE_CABLE, /* those of them that span nodes */
};

#define FAULT_KINDS 10

extern const struct fault_kind {
    const char *name;
    unsigned share; /* of a hundred; small for those that wait out a timeout */
    enum fault_scope scope;
    colld_status status; /* with which it breaks a job; COLLD_OK if it must not */
    void (*apply)(const struct fault *fault);
    void (*follow_up)(const struct fault *fault); /* may be NULL, as may the next */
    void (*lift)(const struct fault *fault);
    bool freezes; /* the daemon, so that its own ranks may hear nothing until it is lifted */
} fault_kinds[FAULT_KINDS];

/* The ranks that it strikes, or whose daemon or cable it strikes. None of a job that it does not touch. */
rank_set fault_victims(const struct fault *fault, const struct workload *workload);
