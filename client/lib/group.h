/* A rank's place in a group, and its calls in flight. */
#pragma once

#include "client/lib/memory.h"
#include "proto/local/member.h"

struct colld_request {
    struct colld_request *prev, *next;
    struct colld_group *group;
    uint64_t number;
    struct signature signature;

    /* The buffers whose data the member itself passes over the board, or NULL. */
    const void *input;
    void *output;
    /* A region that stands in for private buffers while the member is away, and where its result goes. */
    void *stand_in, *stand_in_output;

    bool released; /* it is a spare again */
    bool begun; /* the group's member_part is this call's */
    int64_t waited, last_waited; /* how long it has been waited for, and when last */
    colld_status status;
    char *error;
};

struct colld_group {
    struct connection *connection;
    uint32_t handle, rank;
    struct board board;

    pthread_mutex_t lock; /* for the rest */
    struct member_part part;
    struct lookup lookup;
    uint64_t posted, retired;
    uint32_t arrived; /* members known to have posted the call after `retired` */
    uint32_t rung; /* the daemon's nap that the doorbell was last rung for */
    int64_t timeout; /* NEVER for none */
    int64_t next_liveness_check;

    struct colld_request *unfinished; /* oldest first */
    struct colld_request *spare; /* so that a steady stream of calls allocates nothing */
    size_t references; /* the caller's own, and one for each request that it holds */

    colld_status failure; /* once set, what every further call returns */
    char cause[CAUSE_BYTES];
};

/* This member is done with every call up to `number`, and says so on the board. */
static inline void group_retire(struct colld_group *group, uint64_t number)
{
    group->retired = number;
    group->arrived = 0;
    store_release(&board_seat(&group->board, group->part.member)->retired, number);
}

/* Refuses a NULL group, and one that came through fork(); otherwise takes its lock. */
colld_status group_enter(struct colld_group *group);
void group_exit(struct colld_group *group);

/* Drops a reference and the lock. */
void group_release(struct colld_group *group);
