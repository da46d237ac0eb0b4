/* The daemon's side of a board: it reads the members' posts, collects their inputs and delivers results. */
#pragma once

#include "daemon/clients/region.h"
#include "proto/local/call.h"

struct member_buffers;

struct members {
    const struct board *board;
    struct member_buffers *each;

    struct local_call call;
    enum labour labour;
    struct reduction combine, finish; /* among nodes; `finish` has no kernel if a partial is a result */
    bool uses_windows; /* some member passes this call's data over the board */
    bool has_window_readers;
};

/* Takes a reference to each member's regions; NULL for one that is gone. members_close accepts zeros. */
int members_open(struct members *members, const struct board *board, struct regions *const *regions);
void members_close(struct members *members);
void members_drop(struct members *members, uint32_t member);

/* Reads a call that all have posted, and holds its regions until members_end. Only if the verdict is
 * agreed may the call go on to collect and deliver. */
struct verdict members_begin(struct members *members, uint64_t number);
void members_end(struct members *members);

/* Writes a fragment of the node's contribution, if there is one, to `out`. Fragments go in order. Says no
 * if it must wait for a member. */
bool members_collect(struct members *members, uint64_t fragment, void *out);

/* Gives every member a fragment of the total over all nodes, likewise. */
bool members_deliver(struct members *members, uint64_t fragment, const void *total);

/* Both at once, for a group on one node. */
bool members_serve(struct members *members, uint64_t fragment);

/* Tells the members that the call is over. */
void members_conclude(const struct members *members, uint64_t number, const struct verdict *verdict);
