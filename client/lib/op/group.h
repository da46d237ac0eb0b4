/* A rank's handle on a group, and its calls in flight. */
#pragma once

#include "client/lib/op/call_timer.h"
#include "client/lib/op/coll_args.h"
#include "client/lib/process/memory.h"
#include "client/lib/process/peer_regions.h"
#include "proto/local/member.h"

/* Memory, in a region, that the daemon uses instead of the caller's private buffers. */
struct bounce_buffer {
    void *memory;
    const void *input; /* the packed input within `memory`, or NULL */
    const void *result; /* the packed output within `memory`, or NULL if there is none to copy out */
};

struct colld_request {
    struct colld_request *prev, *next;
    struct colld_group *group;
    struct message *message; /* set if this is only the handle of a send or receive; see mailbox.h */
    struct stream_call *stream_call; /* likewise for a call in a stream; see stream_queue.h */
    uint64_t number;
    struct coll_args args;
    struct user_args user_args; /* the source of `args`, if `repeatable` */
    bool repeatable;
    struct extent *table; /* extents for `args`; allocated at the first v form, then reused */

    struct path path;
    /* The buffers that the member itself copies through the shared segment, or NULL. */
    const void *input;
    void *output;
    struct bounce_buffer bounce;
    struct hold hold; /* active from the post to the end of the call */

    bool released; /* it is back on the free list */
    bool begun; /* group->work is set up for this call */
    int64_t waited, last_waited; /* the total wait so far, and the time of the last wait */
    struct call_timer call_timer;
    colld_status status;
    char *error;
};

/* What users know a channel by; see channel.h. */
struct channel_label {
    const char *parent; /* its name; NULL if the group is no channel */
    uint32_t ranks[2]; /* the sender's and the receiver's, in the parent */
    int tag;
};

struct colld_group {
    struct connection *connection;
    uint32_t handle, rank;
    int doorbell; /* the connection's, for the data thread that runs this group */
    struct group_shm shm;
    _Atomic bool aborting, aborted; /* before and after the reason is written */
    char abort_reason[REASON_BYTES];
    _Atomic int64_t timeout; /* NEVER for none */
    struct mailbox *_Atomic mailbox; /* NULL until the first send or receive */
    struct stream_queue *_Atomic queue; /* NULL until the group is first given a stream */
    struct channel_label label;

    pthread_mutex_t lock; /* protects the fields below */
    bool blocked; /* a blocking call is waiting; it drops the lock to yield or sleep */
    pthread_cond_t unblocked;
    struct member_work work;
    struct sampler sampler;
    struct peer_regions peer_regions;
    uint64_t posted, retired;
    uint64_t last_detached, last_attached; /* the last calls of each kind that were left unfinished */
    uint64_t first_cell_users[2]; /* the last calls that used each of those cells, or the table with it */
    bool returns_early;
    struct colld_request *_Atomic unreported; /* the first detached call that has failed; read with no lock */
    uint32_t arrived; /* members known to have posted the call after `retired` */
    uint32_t rung; /* the value of shm_daemon_sleep_seq when the doorbell was last rung */
    int64_t next_liveness_check;
    uint32_t heartbeat; /* the daemon's, as last seen */
    int64_t silent_time; /* how long this rank has waited since that changed */
    int descriptor; /* -1 unless the caller has asked for it */

    struct colld_request *unfinished; /* oldest first */
    struct colld_request *spare; /* free list, so that a steady stream of calls allocates nothing */
    size_t references; /* the caller's own, and one for each request and plan that it holds */

    colld_status failure; /* once set, what every further call returns */
    char cause[CAUSE_BYTES];
    Pb__Reply *shrunk; /* the daemon's reply to colld_shrink */
};

/* Returns the number by which users know one of the group's ranks. */
static inline uint32_t group_shown_rank(const struct colld_group *group, uint32_t rank)
{
    return group->label.parent ? group->label.ranks[rank != 0] : rank;
}

/* Smaller delays are ignored, because times from different nodes are not that accurate. */
#define LATENESS_MIN (200 * MICROSECOND)

/* Adds a call to the member's statistics, unless its arguments were invalid. */
static inline void group_count_call(struct colld_group *group, const struct colld_request *request,
                                    uint64_t number)
{
    const struct coll_args *args = &request->args;
    if (args->signature.fault)
        return;

    struct call_stats *call_stats = &shm_member_area(&group->shm, group->work.member)->call_stats;
    const uint8_t collective = args->signature.collective;
    const uint64_t bytes = MAX(args_bytes(args, INPUT), args_bytes(args, OUTPUT));
    call_stats_add(&call_stats->by_collective[collective].calls, 1);
    call_stats_add(&call_stats->by_collective[collective].bytes, bytes);
    if (request->call_timer.weight)
        call_timer_stop(request->call_timer, &group->sampler, &group->shm, group->work.member,
                        (struct trace_ring_entry){.call = number, .bytes = bytes, .collective = collective});
}

/* Publishes that this member has finished every call up to `number`, which is the request's. Records how
 * long after `first_post` the member posted it. The caller holds the lock. */
static inline void group_retire(struct colld_group *group, const struct colld_request *request,
                                uint64_t number, int64_t first_post)
{
    struct member_area *area = shm_member_area(&group->shm, group->work.member);
    const int64_t late = (int64_t)shm_slot(&group->shm, group->work.member, number)->time - first_post;

    if (!request->path.detaches)
        group_count_call(group, request, number);
    group->retired = number;
    group->arrived = 0;
    if (late >= LATENESS_MIN)
        store_release(&area->lateness, area->lateness + (uint64_t)late);
    store_release(&area->retired, number);
}

/* Returns an empty group with one reference, for a join to fill, or NULL if out of memory. */
struct colld_group *group_new(int64_t timeout);

/* Frees a group, which may be half built. Does not tell the daemon. Accepts NULL. */
void group_free(struct colld_group *group);
DEFINE_CLEANUP(struct colld_group *, group_free)

/* Returns the reference that identifies this member in requests to the daemon. */
Pb__MemberRef group_member_ref(const struct colld_group *group);

/* Tells the daemon that this member is leaving. There is no reply. */
void group_send_leave(const struct colld_group *group);

/* Fails the unfinished calls and drops the caller's reference. Tells the daemon if `notifies`. */
void group_leave(struct colld_group *group, bool notifies);

/* Returns COLLD_ERR_ARGUMENT if the group is NULL or was inherited through fork(). */
colld_status group_check(const struct colld_group *group);

/* Calls group_check, and on success takes the lock. Another thread may be in a blocking call. */
colld_status group_lock(struct colld_group *group);

/* Like group_lock, but also waits until no blocking call is in progress. */
colld_status group_lock_exclusive(struct colld_group *group);

/* Waits until no blocking call is in progress. The caller holds the lock, which is dropped while waiting. */
void group_await_unblocked(struct colld_group *group);

/* Releases the lock. */
void group_unlock(struct colld_group *group);

/* Drops a reference and releases the lock. The last reference frees the group. */
void group_unlock_and_put(struct colld_group *group);
