/* The kinds of fault: how each is applied and lifted, and what it must do to a job. */
#pragma once

#include "tests/chaos/workload.h"

/* These are long enough not to expire on a loaded machine. */
#define PEER_TIMEOUT "3s"
#define CALL_TIMEOUT_MS 2000

struct fault {
    const struct fault_kind *kind;
    struct workload *workload; /* the target job */
    int rank, node; /* the target rank, and its node */
    pid_t daemon; /* that node's daemon when the fault was applied */
    int second_rank; /* for a fault that kills two ranks; differs from `rank` */
    int second_node; /* for a fault that ends another daemon; it is never the one that is spared */
    int microseconds; /* the length of a brief fault; it also sets the delay between two kills */
    bool shrink; /* the survivors of broken jobs shrink and continue */
};

enum fault_scope {
    SCOPE_RANK, /* one job */
    SCOPE_DAEMON, /* every job on the node */
    SCOPE_CABLE, /* the node's jobs that span nodes */
};

#define FAULT_KINDS 16

extern const struct fault_kind {
    const char *name;
    unsigned share; /* in percent; small for faults that wait for a timeout */
    enum fault_scope scope;
    colld_status status; /* the error of a job that it breaks; COLLD_OK if it must break none */
    void (*apply)(const struct fault *fault);
    void (*follow_up)(const struct fault *fault); /* may be NULL, and so may `lift` */
    void (*lift)(const struct fault *fault);
    bool ends_daemon; /* on the target node */
    bool freezes; /* it freezes the daemon, whose own ranks may get no error until it is lifted */
} fault_kinds[FAULT_KINDS];

/* Returns the ranks that the fault hits directly, or through their daemon or cable. The set is empty for an
 * unaffected job. */
rank_set fault_victims(const struct fault *fault, const struct workload *workload);
