/* A runner is the state machine that runs one group's calls, in order. The main thread creates and frees
 * it. In between it belongs to a data thread, and these functions are for that thread unless they say
 * otherwise.
 *
 *   State       Work                                      Next state
 *   AWAITING    wait until every member has posted        PREPARING, or SERVING for a vector on one node
 *   SERVING     collect and deliver each fragment         done
 *   PREPARING   fill in this node's agreement message     AGREEING
 *   AGREEING    run the agreement                         STREAMING; SEARCHING if a v form's checksum
 *                                                         fails; done if piggybacked or mismatched
 *   SEARCHING   run the mismatch search                   done
 *   STREAMING   run the pipeline                          done
 *
 * When a call is done, the runner publishes its completion and returns to AWAITING. Between calls, it holds
 * nothing that cannot be rebuilt from the shared segment and the group's Formation. */
#pragma once

#include "daemon/engine/op/agreement.h"
#include "daemon/engine/op/mismatch_search.h"
#include "daemon/engine/op/pipeline.h"
#include "daemon/engine/op/quiesce.h"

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
    struct runner *prev_quiescing, *next_quiescing; /* while the main thread awaits a report */
    struct quiesce quiesce;

    const struct group_shm *shm;
    const Pb__Formation *formation;
    struct members members;
    struct group_net net;
    struct agreement agreement;
    struct planner planner;
    struct pipeline pipeline;
    struct segment piggyback_segment;

    enum {
        RUNNER_AWAITING,
        RUNNER_SERVING,
        RUNNER_PREPARING,
        RUNNER_AGREEING,
        RUNNER_SEARCHING,
        RUNNER_STREAMING
    } state;
    uint64_t call; /* the number of the current or awaited call */
    uint32_t arrived; /* members known to have posted it */
    uint64_t fragment; /* the next to serve */
    struct sig_check sig_check;
    struct vcoll_totals totals; /* of this node's members, in a v form */
    struct plan plan;
    struct mismatch_search mismatch_search;
    int64_t epoch; /* when the last agreement ended, or else the group began */
    int64_t first_post; /* of the call, on any node */
    struct trace_ring_entry entry; /* for the trace ring; `began` is 0 unless the call is traced */

    _Atomic uint64_t completed; /* the last call with a completion; the main thread reads this */
    _Atomic uint64_t
        progress_seq; /* 0 unless streaming, and changes on progress; the main thread reads this */
    uint64_t moves, progress_seq_at_beat;
    uint64_t broken_from; /* the first failed call; UINT64_MAX in a healthy group */
    uint64_t held_after; /* the last call that may run; UINT64_MAX unless paused */
};

/* Creates a runner, on the main thread. Borrows `formation`, `shm` and `account`. `regions` has one entry
 * per member; see members_open. Returns 0 or a negative errno. */
int runner_new(const struct node_table *node_table, const Pb__Formation *formation,
               const struct group_shm *shm, struct account *account, struct regions *const *regions,
               struct runner **out);
/* Frees a runner that no engine holds, on the main thread. Accepts NULL. */
void runner_free(struct runner *runner);

/* Does a bounded amount of work. Returns true if it made progress. */
bool runner_progress(struct runner *runner);

/* Returns true if the members have nothing to do until a packet arrives. */
static inline bool runner_awaits_only_peers(const struct runner *runner)
{
    const struct members *members = &runner->members;
    const bool streams_through_windows = members->uses_windows && members->call.fragments > 1;
    return runner->state >= RUNNER_AGREEING && members->all_block && !streams_through_windows;
}

/* Accepts a packet, or drops it if it is stale or from the wrong node. Safe in a UCX callback. */
void runner_receive(struct runner *runner, struct link *from, const struct packet_header *header,
                    const struct packet *packet);

/* Fails every unfinished call from `first_call` on. Earlier calls still run. If the group has already
 * failed, this takes effect only if it names an earlier call. */
void runner_fail(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause);

/* Restores a runner after a daemon restart, and holds it at the call where the shared segment says that
 * its predecessor stopped. Call on the main thread, before engine_add. */
void runner_inherit(struct runner *runner, uint64_t exchange);

/* Pauses the runner. It finishes the call that it has agreed to, and any up to `last_call`, but no later
 * one. */
void runner_hold(struct runner *runner, uint64_t last_call);
/* Call repeatedly after runner_hold. Returns true once the permitted calls have finished and the routes
 * are closed. The next call then starts from the beginning, with an exchange number of at least
 * `exchange`. */
bool runner_drain(struct runner *runner, uint64_t exchange);
/* Ends a hold. */
void runner_release(struct runner *runner);

/* Returns true if a streaming call has made no progress since the previous check. Any thread may call it,
 * once per heartbeat. The caller keeps `seen` between checks. */
static inline bool runner_is_stalled(const struct runner *runner, uint64_t *seen)
{
    const uint64_t before = *seen;
    *seen = atomic_load_explicit(&runner->progress_seq, memory_order_relaxed);
    return *seen && *seen == before;
}

/* Marks the routes that need heartbeats; call before each heartbeat of the data links. The agreement's
 * routes always do. The others do only while the group is stalled or draining. */
void runner_monitor_routes(struct runner *runner);

/* Calls members_watch, and signals any completion or failure that the member has missed. */
void runner_watch(struct runner *runner, uint32_t member, int fd);

/* Call repeatedly once the members have gone. Returns true when the runner has nothing left to send to
 * other nodes, and no transfer uses its memory. */
bool runner_flush(struct runner *runner);

/* Releases the staging buffers and routes, which belong to the data thread. */
void runner_detach(struct runner *runner);
