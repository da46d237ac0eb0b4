/* Whether a data link works.
 *
 * Each route claims its links, and sends nothing over one until the other end has granted that claim. So a
 * rail that has stopped working is never used by a new group, and a link that fails can have lost data only
 * of the routes that it had granted. The latest claim is repeated as a heartbeat until it is granted, and
 * after that while the owner listens. */
#pragma once

#include "proto/base/base.h"

/* Starts as zeros. */
struct lease {
    unsigned routes;
    uint64_t claim; /* this end's latest; they count up */
    uint64_t granted; /* the latest of them to be, since the link came up */
    uint64_t grant_owed; /* the peer's claim, until it is answered */
    unsigned silent_beats;
    bool listened_to; /* for the next beat; see route_listen */
    bool has_carried; /* some of a striped route's data, since the last claim */
    bool retrying; /* it is being dialled in case it works again, and no route depends on that */
};

struct header;
struct link;
struct rails;

/* For a route. Dials the link if it is not up. */
void lease_take(struct rails *rails, struct link *link);
void lease_give_back(struct link *link);

/* Returns the claim's number. Its grant also shows that all that was sent before it has arrived. */
uint64_t lease_claim(struct link *link);

/* The link has come up or gone down. */
void lease_restart(struct link *link);

/* Any packet. Safe inside UCX. */
void lease_hear(struct rails *rails, struct link *link, const struct header *header);

void lease_beat(int fd, short what, void *context);
