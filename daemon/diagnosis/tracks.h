/* A group's trace rings on this node, copied into messages. */
#pragma once

#include "daemon/group/group.h"

/* Starts as zeros. */
struct tracks {
    Pb__Track **listed; /* the members', and then the daemon's */
    size_t count;

    Pb__Track *rows;
    Pb__Entry *entries, **listed_entries;
};

/* Has the trace rings kept for a while longer, and reads the latest calls past `after`, about `most` in all.
 * Returns 0 or -ENOMEM. */
int tracks_read(struct tracks *tracks, const struct group *group, uint64_t after, uint32_t most);
void tracks_cleanup(struct tracks *tracks);
