/* Whether a data link is in use, and whether it works.
 *
 * An end that has routes over a link claims it, and repeats that as a heartbeat. It sends no data until the
 * other end has granted the claim, and releases the link after its last route. So a rail that has stopped
 * working is simply never used, and both ends know whether a link that fails may have lost data. */
#pragma once

#include "proto/base/base.h"

/* Starts as zeros. */
struct lease {
    unsigned routes;
    uint64_t claim; /* this end's latest */
    bool granted;
    bool claimed_by_peer;
    uint64_t grant_owed; /* the peer's claim, until it is answered */
    unsigned silent_beats;
    bool retrying; /* it is being dialled in case it works again, and no route depends on that */
};

struct header;
struct link;
struct rails;

/* Dials the link if it is not up. */
void lease_take(struct rails *rails, struct link *link);
void lease_give_back(struct link *link);

/* The link has come up or gone down. */
void lease_restart(struct link *link);

/* Any packet. Safe inside UCX. */
void lease_hear(struct rails *rails, struct link *link, const struct header *header);

void lease_beat(int fd, short what, void *context);
