/* Copies a group's trace rings on this node into messages, for "collctl trace". */
#pragma once

#include "daemon/group/group.h"

/* One track per trace ring. Zero-initialize it. */
struct tracks {
    Pb__Track **listed; /* the members', and then the daemon's */
    size_t count;

    Pb__Entry **entries; /* of all tracks */
};

/* Keeps tracing on for a few more seconds, and reads the latest calls numbered above `after`, up to about
 * `most` in total. Returns 0 or -ENOMEM. Call tracks_cleanup in either case. */
int tracks_read(struct tracks *tracks, const struct group *group, uint64_t after, uint32_t most);

/* Frees what tracks_read allocated. Accepts a zeroed structure. */
void tracks_cleanup(struct tracks *tracks);
