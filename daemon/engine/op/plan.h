/* The plan of a call: its algorithm, and its division into segments. Every node computes the same plan.
 *
 * After a fault, a node must be able to contribute again to every segment that another node lacks. A call
 * that ends with a commit completes nowhere before all nodes have it, so its inputs are simply read again.
 * The segments of any other call are copied to the redo log, which takes less time than a commit. So are
 * those of a call that destroys its inputs. The log has only the latest segments of a large call, so its
 * nodes tell one another of their progress. */
#pragma once

#include "daemon/algorithms/choice.h"
#include "daemon/engine/local/posts.h"

struct plan {
    struct choice choice; /* has no algorithm if the group is on one node */
    bool piggybacks; /* the data travels in the agreement, as at most one fragment */
    bool has_rendezvous; /* some message may be large enough for one */
    bool is_one_sided; /* peers write when they like, so it uses only staging buffers */
    bool maps_regions; /* it is not, and is large enough to be worth a commit */
    bool always_commits; /* whatever its buffers: it is large, or one-sided */
    uint64_t segments, segment_fragments;
    uint64_t logged_segments; /* the most that the redo log keeps */
    uint64_t progress_interval; /* segments between exchanges of progress; 0 if the log keeps them all */
    size_t padded;
    uint32_t root; /* a node */
};

/* Caches the last choice for each collective, since programs repeat their calls. Zero-initialize it, and
 * set `tuning`. */
struct planner {
    const Pb__Tuning *tuning;
    bool contended; /* as reported by the last agreement */
    struct decision {
        struct call_size sizes;
        struct choice choice;
    } last[COLLECTIVE_COUNT];
};

/* Plans the current call, and calls members_set_fragments. `totals` covers the whole group, and may be
 * NULL unless the call is a v form. */
struct plan plan_make(struct planner *planner, struct members *members, const struct vcoll_totals *totals);
