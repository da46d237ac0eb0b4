/* A rank's place in a group, and its calls in flight. */
#pragma once

#include "client/lib/op/call_timer.h"
#include "client/lib/op/order.h"
#include "client/lib/process/memory.h"
#include "proto/local/member.h"

/* Memory in a region that takes the place of private buffers. */
struct stand_in {
    void *memory;
    const void *result; /* within it, packed, if that is to be copied to the output */
};

struct colld_request {
    struct colld_request *prev, *next;
    struct colld_group *group;
    uint64_t number;
    struct order order;
    struct arguments arguments; /* that the order was made from, if `repeatable` */
    bool repeatable;
    struct extent *table; /* for the order; kept from the first v form on */

    /* The buffers whose data the member itself passes over the shared segment, or NULL. */
    const void *input;
    void *output;
    struct stand_in stand_in;
    struct hold hold; /* active from the post to the end of the call */

    bool released; /* it is a spare again */
    bool begun; /* the group's member_part is this call's */
    int64_t waited, last_waited; /* how long it has been waited for, and when last */
    struct call_timer call_timer;
    colld_status status;
    char *error;
};

struct colld_group {
    struct connection *connection;
    uint32_t handle, rank;
    int doorbell; /* the connection's, for the data thread that runs this group */
    struct group_shm shm;
    _Atomic bool aborting, aborted; /* before and after the reason is written */
    char abort_reason[REASON_BYTES];

    pthread_mutex_t lock; /* for the rest */
    bool blocked; /* a blocking call is waiting, and does not hold the lock while it rests */
    pthread_cond_t unblocked;
    struct member_part part;
    struct sampler sampler;
    uint64_t posted, retired;
    uint32_t arrived; /* members known to have posted the call after `retired` */
    uint32_t rung; /* the daemon's nap that the doorbell was last rung for */
    int64_t timeout; /* NEVER for none */
    int64_t next_liveness_check;
    uint32_t heartbeat; /* the daemon's, as last seen */
    int64_t pulseless; /* how long this rank has waited since that changed */
    int descriptor; /* -1 unless the caller has asked for it */

    struct colld_request *unfinished; /* oldest first */
    struct colld_request *spare; /* so that a steady stream of calls allocates nothing */
    size_t references; /* the caller's own, and one for each request and plan that it holds */

    colld_status failure; /* once set, what every further call returns */
    char cause[CAUSE_BYTES];
    Pb__Reply *shrunk; /* what colld_shrink was told */
};

/* Nodes know one another's times only so well. */
#define LATENESS_MIN (200 * MICROSECOND)

static inline void group_count_call(struct colld_group *group, const struct colld_request *request,
                                    uint64_t number)
{
    const struct order *order = &request->order;
    if (order->signature.fault)
        return;

    struct call_stats *call_stats = &shm_member_area(&group->shm, group->part.member)->call_stats;
    const uint8_t collective = order->signature.collective;
    const uint64_t bytes = MAX(order_bytes(order, INPUT), order_bytes(order, OUTPUT));
    call_stats_add(&call_stats->by_collective[collective].calls, 1);
    call_stats_add(&call_stats->by_collective[collective].bytes, bytes);
    if (request->call_timer.weight)
        call_timer_stop(request->call_timer, &group->sampler, &group->shm, group->part.member,
                        (struct trace_ring_entry){.call = number, .bytes = bytes, .collective = collective});
}

/* This member is done with every call up to `number`, which is the request's, and says so on the shared
 * segment. */
static inline void group_retire(struct colld_group *group, const struct colld_request *request,
                                uint64_t number, int64_t first_post)
{
    struct member_area *member_area = shm_member_area(&group->shm, group->part.member);
    const int64_t late = (int64_t)shm_slot(&group->shm, group->part.member, number)->time - first_post;

    group_count_call(group, request, number);
    group->retired = number;
    group->arrived = 0;
    if (late >= LATENESS_MIN)
        store_release(&member_area->lateness, member_area->lateness + (uint64_t)late);
    store_release(&member_area->retired, number);
}

/* An empty group, for a join to fill. NULL if out of memory. */
struct colld_group *group_new(int64_t timeout);
void group_free(struct colld_group *group);
DEFINE_CLEANUP(struct colld_group *, group_free)

Pb__MemberRef group_member_area(const struct colld_group *group);
void group_tell_leaving(const struct colld_group *group);

/* Refuses a NULL group, and one that came through fork(). */
colld_status group_check(const struct colld_group *group);
/* The same, and then takes its lock: the first at once, the second when no blocking call is under way. */
colld_status group_visit(struct colld_group *group);
colld_status group_enter(struct colld_group *group);
/* Turns a visit into an entry. */
void group_await_unblocked(struct colld_group *group);
void group_exit(struct colld_group *group);

/* Drops a reference and the lock. */
void group_release(struct colld_group *group);
