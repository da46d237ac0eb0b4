/* Runs one group's calls, one after another. The main thread makes it and frees it; in between it belongs
 * to a data thread.
 *
 * Between calls it holds nothing that the shared segment and the group's Formation do not also give. */
#pragma once

#include "daemon/engine/op/agreement.h"
#include "daemon/engine/op/mismatch_search.h"
#include "daemon/engine/op/pipeline.h"
#include "daemon/engine/op/quiesce.h"

struct runner {
    /* The engine's. */
    struct engine *engine;
    uint32_t handle;
    UT_hash_handle by_handle, by_generation;
    struct runner *prev, *next; /* while awake */
    struct runner *prev_unwanted, *next_unwanted;
    bool awake;
    int64_t idle_since; /* 0 while it makes progress */
    int64_t round; /* as local_round; 0 until it has made progress since its nap */
    uint32_t naps;
    struct runner *prev_quiescing, *next_quiescing; /* while the main thread awaits a report */
    struct quiesce quiesce;

    const struct group_shm *shm;
    const Pb__Formation *formation;
    struct members members;
    struct wire wire;
    struct agreement agreement;
    struct planner planner;
    struct pipeline pipeline;
    struct segment agreement_msg_segment;

    enum {
        RUNNER_AWAITING,
        RUNNER_SERVING,
        RUNNER_VOTING,
        RUNNER_AGREEING,
        RUNNER_INQUIRING,
        RUNNER_STREAMING
    } state;
    uint64_t call; /* the one under way, or awaited */
    uint32_t arrived; /* members known to have posted it */
    uint64_t fragment; /* the next to serve */
    struct sig_check sig_check;
    struct vcoll_totals vcoll_totals; /* of this node's members, in a v form */
    struct plan plan;
    struct mismatch_search mismatch_search;
    int64_t epoch; /* when the last agreement ended, or else the group began */
    int64_t first_post; /* of the call, on any node */
    struct trace_ring_entry entry; /* for the trace ring; `began` is 0 unless the call is traced */

    _Atomic uint64_t concluded; /* the last call given an outcome; the main thread reads this */
    _Atomic uint64_t progress_seq; /* so does this: 0 unless a call streams, and new whenever that moves */
    uint64_t moves, progress_seq_at_beat;
    uint64_t broken_from; /* UINT64_MAX in a sound group */
    uint64_t held_after; /* the last call that it may run; UINT64_MAX but in a pause */
};

/* Borrows the shared segment and the formation. `regions` has an entry for each member. */
int runner_new(const struct node_table *node_table, const Pb__Formation *formation,
               const struct group_shm *shm, struct account *account, struct regions *const *regions,
               struct runner **out);
void runner_free(struct runner *runner);

/* Does a bounded amount of work, and says whether there was any. */
bool runner_progress(struct runner *runner);

/* Whether its members have nothing to do until a packet comes. */
static inline bool runner_awaits_only_peers(const struct runner *runner)
{
    const struct members *members = &runner->members;
    const bool streams_through_windows = members->uses_windows && members->call.fragments > 1;
    return runner->state >= RUNNER_AGREEING && members->all_block && !streams_through_windows;
}

/* Records a packet, or drops a stale one. Safe inside UCX. */
void runner_receive(struct runner *runner, struct link *from, const struct header *header,
                    const struct packet *packet);

/* Calls before `first_call` still run. An earlier break stands unless this one reaches further back. */
void runner_break(struct runner *runner, uint64_t first_call, Pb__Status status, const char *cause);

/* For a runner that is not with its engine yet: holds it where the shared segment says that the last one
 * stopped. */
void runner_inherit(struct runner *runner, uint64_t exchange);

/* Lets it finish the call that it has agreed to, and any up to `last_call`, but no later one. */
void runner_hold(struct runner *runner, uint64_t last_call);
/* For one that is held, until it says yes: it has then finished those calls, closed its routes, and is ready
 * to begin the next call afresh with this exchange. */
bool runner_drain(struct runner *runner, uint64_t exchange);
void runner_release(struct runner *runner);

/* For any thread, at each heartbeat: whether a call has streamed without moving since the last. `seen` is the
 * caller's to keep between them. */
static inline bool runner_is_held_up(const struct runner *runner, uint64_t *seen)
{
    const uint64_t before = *seen;
    *seen = atomic_load_explicit(&runner->progress_seq, memory_order_relaxed);
    return *seen && *seen == before;
}

/* Before each heartbeat of the data links. Those of the agreement always get it, and the others only if the
 * group is waiting for them. */
void runner_listen(struct runner *runner);

/* As members_watch. */
void runner_watch(struct runner *runner, uint32_t member, int fd);

/* For one whose members have gone: whether it owes other nodes nothing more, and none of its memory is in
 * flight. */
bool runner_settle(struct runner *runner);

/* Gives back what belongs to the data thread. */
void runner_detach(struct runner *runner);
