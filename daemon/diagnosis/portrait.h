/* This node's share of a group or of a join, copied into a message. It outlives what it shows. */
#pragma once

#include "daemon/group/group.h"
#include "daemon/join/lobby.h"

struct portrait {
    struct portrait *prev, *next; /* for its owner */
    Pb__GroupView view;
    int64_t taken;
    size_t bytes; /* of memory that it holds */

    char name[GROUP_NAME_BYTES], cause[CAUSE_BYTES];
    struct portrait_row {
        Pb__RankView view;
        Pb__CallView waits_in, *calls, **listed;
        size_t call_count;
    } rows[];
};

/* With up to `calls` of each member's last calls, but no more than about `all_calls` together. These two
 * return NULL if there is no memory. */
struct portrait *portrait_of_group(const struct group *group, uint32_t calls, uint32_t all_calls);
/* The lobby must have a joiner. */
struct portrait *portrait_of_lobby(const struct lobby *lobby);
/* Accepts NULL. */
void portrait_free(struct portrait *portrait);

/* Has the view show no more than the last `calls` of those that it holds for each rank. */
void portrait_show_calls(struct portrait *portrait, uint32_t calls);
