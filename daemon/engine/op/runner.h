/* A runner is the state machine that runs one group's calls, in order. The main thread creates and frees
 * it. In between it belongs to a data thread, and these functions are for that thread unless they say
 * otherwise.
 *
 * The state below is that of the current call, which is the latest that the runner has taken up:
 *
 *   State       Work                                      Next state
 *   AWAITING    wait until every member has posted        open, if the call is piggybacked; SERVING for a
 *                                                         vector on one node; QUEUED; or else AGREEING
 *   QUEUED      wait for earlier piggybacked calls        AWAITING
 *   SERVING     collect and deliver each fragment         done
 *   AGREEING    run the agreement, and send the first     STREAMING; SEARCHING if a v form's checksum
 *               segment behind it                         fails; DRAINING after a mismatch; done if a
 *                                                         v form is empty
 *   SEARCHING   run the mismatch search                   done
 *   DRAINING    wait for the sends that were started      done
 *   STREAMING   run the pipeline                          done; or open, if the call needs a commit
 *
 * On one node, SERVING and STREAMING may delegate the rest of a call to members that all wait for it. The
 * runner is then AWAITING until they have retired it.
 *
 * An open call waits only for one exchange: its agreement, or its commit. The runner takes up the next call
 * meanwhile, and completes open calls in order as their exchanges finish.
 *
 * A commit ends a call that is large, or in which some node may have sent straight from a region. Each node
 * starts it once it has delivered everything, its sends have ended and none of its members has withdrawn. So
 * no call succeeds on data that was read after its owner had taken it back.
 *
 * A runner holds nothing that cannot be rebuilt from the shared segment, the redo log and the group's
 * Formation. When its group resumes, it drops all its work and starts again from the position of the node
 * that is furthest behind. A call that has completed here is then *recalled* from the log: it goes through
 * the same states, but has no members.
 *
 * runner_steps.c has the states, and runner.c the rest. */
#pragma once

#include "daemon/engine/op/agreement.h"
#include "daemon/engine/op/mismatch_search.h"
#include "daemon/engine/op/pipeline.h"
#include "daemon/engine/redo/position.h"

/* A call with an exchange under way. */
struct open_call {
    struct exchange exchange;
    enum {
        OPEN_PIGGYBACKED,
        OPEN_COMMITTING,
        OPEN_PROGRESS, /* it ends when all nodes have delivered `segments` */
        OPEN_CURRENT, /* its state takes the result */
    } kind;
    bool has_outputs; /* on this node */
    uint64_t segments;
    struct call_record {
        uint64_t number;
        struct sig_check sig_check;
        int64_t first_post; /* on this node until the agreement ends, and then on any */
        struct trace_ring_entry entry; /* for the trace ring; `began` is 0 unless the call is traced */
    } record;
    struct agreement_msg msg; /* its payload follows */
};

struct runner {
    /* These fields belong to the engine. */
    struct engine *engine;
    uint32_t handle;
    UT_hash_handle by_handle, by_generation;
    struct runner *prev, *next; /* while awake */
    struct runner *prev_removing, *next_removing;
    bool awake;
    int64_t idle_since; /* 0 while it makes progress */
    int64_t round; /* from local_round_time; 0 until the runner makes progress after a sleep */
    uint32_t sleep_seq;
    struct runner *prev_stopping, *next_stopping;
    uint32_t next_epoch; /* while it is on that list */
    bool is_end_reported;
    _Atomic int64_t cpu_time; /* its share of the thread's; the main thread reads this */

    const struct group_shm *shm;
    const Pb__Formation *formation;
    struct members members;
    struct group_net net;
    struct agreement agreement;
    struct planner planner;
    struct pipeline pipeline;
    struct redo_log log;
    struct segment piggyback_segment;

    enum {
        RUNNER_AWAITING,
        RUNNER_QUEUED,
        RUNNER_SERVING,
        RUNNER_AGREEING,
        RUNNER_SEARCHING,
        RUNNER_DRAINING,
        RUNNER_STREAMING
    } state;
    uint64_t call; /* the number of the current or awaited call */
    uint32_t arrived; /* members known to have posted it */
    uint64_t fragment; /* the next to serve */
    struct call_record record;
    uint64_t members_call; /* the call whose posts `members` holds, or 0 */
    bool commits;
    bool awaits_receivers; /* see begin_streaming */
    uint64_t next_progress; /* the segments delivered at the next exchange of progress, or UINT64_MAX */
    struct vcoll_totals totals; /* of this node's members, in a v form */
    struct plan plan;
    struct mismatch_search mismatch_search;
    int64_t last_agreed; /* when the last agreement ended, or else the group began */

    _Atomic uint64_t completed; /* the last call with a completion; the main thread reads this */
    _Atomic uint64_t progress_seq; /* 0 unless streaming; changes on progress; the main thread reads it */
    uint64_t moves, progress_seq_at_beat;
    uint64_t broken_from; /* the first failed call; UINT64_MAX in a healthy group */

    enum {
        RUNNER_STARTED,
        RUNNER_STOPPING, /* it waits for its transfers to end, and takes no packets */
        RUNNER_STOPPED, /* it queues the packets of the new epoch */
    } phase;
    struct position start; /* of this epoch */
};

/* Creates a runner, on the main thread. Borrows `formation`, `shm`, `account` and `log_fd`, which is for
 * redo_log_open. `regions` has one entry per member; see members_open. Returns 0 or a negative errno. */
int runner_new(const struct node_table *node_table, const Pb__Formation *formation,
               const struct group_shm *shm, struct account *account, struct regions *const *regions,
               int log_fd, struct runner **out);
/* Frees a runner that no engine holds, on the main thread. Accepts NULL. */
void runner_free(struct runner *runner);

/* Does a bounded amount of work. Returns true if it made progress. */
bool runner_progress(struct runner *runner);

/* Sends what was deferred. Call it before the runner sleeps. */
void runner_idle(struct runner *runner);

static inline struct open_call *open_call_of(struct exchange *exchange)
{
    return exchange ? CONTAINER_OF(exchange, struct open_call, exchange) : NULL;
}

/* Returns the earliest call that has not been completed or skipped. */
static inline uint64_t runner_oldest_call(const struct runner *runner)
{
    return runner->agreement.open ? open_call_of(runner->agreement.open)->record.number : runner->call;
}

/* Returns true if the group has failed or is closing, and every call before that has completed here. */
static inline bool runner_has_finished(const struct runner *runner)
{
    return runner->completed + 1 >= runner->broken_from;
}

/* Returns true if a packet could let the runner go on. */
static inline bool runner_awaits_peers(const struct runner *runner)
{
    return runner->state >= RUNNER_AGREEING || runner->agreement.open || runner->net.traffic.in_flight;
}

/* Returns true if every member waits for a call that is under way, and so none is computing. */
static inline bool runner_is_awaited(const struct runner *runner)
{
    return runner->members_call &&
           (runner->members.all_block || members_all_wait(&runner->members, runner_oldest_call(runner)));
}

/* Returns true if members that wait have nothing to do until a packet arrives. */
static inline bool runner_awaits_only_peers(const struct runner *runner)
{
    const struct members *members = &runner->members;
    return runner_awaits_peers(runner) && !(members->uses_windows && members->call.fragments > 1);
}

/* For runner_steps.c. Makes `call` the current call, and starts waiting for the members to post it. */
void runner_move_on(struct runner *runner, uint64_t call);
/* For runner_steps.c. Stops all work if the oldest call is one that has failed. */
void runner_stop_if_broken(struct runner *runner);

/* Accepts a packet, or drops it if it is stale or from the wrong node. Safe in a UCX callback. */
void runner_receive(struct runner *runner, struct link *from, const struct packet_header *header,
                    const struct packet *packet);

/* Fails every unfinished call from `first_call` on. Earlier calls still run. If the group has already
 * failed, this takes effect only if it names an earlier call. */
void runner_fail(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause);

/* Restores a runner after a daemon restart, and stops it. Call on the main thread, before engine_add. */
void runner_inherit(struct runner *runner);

/* Makes the runner do no more work. Call it repeatedly. Returns true once no transfer uses the runner's
 * memory. */
bool runner_stop(struct runner *runner);
/* Drops the work of a runner for which that has returned true, closes its routes, and enters a new epoch.
 * Returns its position. */
struct position runner_reset(struct runner *runner, uint32_t epoch);
/* Starts such a runner again, from a position that is not later than its own. */
void runner_start(struct runner *runner, struct position start);

/* Returns true if a streaming call has made no progress since the previous check. Any thread may call it,
 * once per heartbeat. The caller keeps `seen` between checks. */
static inline bool runner_is_stalled(const struct runner *runner, uint64_t *seen)
{
    const uint64_t before = *seen;
    *seen = atomic_load_explicit(&runner->progress_seq, memory_order_relaxed);
    return *seen && *seen == before;
}

/* Marks the routes that need heartbeats; call before each heartbeat of the data links. The agreement's routes
 * always do. The others do only while the group is stalled or stopping. Returns a node that none of its
 * route's links has reached for peer_timeout, or NODE_NONE. */
uint32_t runner_monitor_routes(struct runner *runner);

/* Calls members_watch, and signals any completion or failure that the member has missed. */
void runner_watch(struct runner *runner, uint32_t member, int fd);

/* Releases the staging buffers and routes, which belong to the data thread. */
void runner_detach(struct runner *runner);
