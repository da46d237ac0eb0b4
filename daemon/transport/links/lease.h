/* Liveness of a data link.
 *
 *     PACKET_CLAIM n   a numbered probe
 *     PACKET_GRANT n   the peer's acknowledgement of claim n
 *
 * A new route sends a claim on each of its links, and sends no data on a link until that claim is granted.
 * So a new group never uses a dead rail, and a failed link can have lost data only for routes whose claims
 * it had granted. The latest claim is repeated as a heartbeat until it is granted, and after that whenever
 * route_listen asks for it. */
#pragma once

#include "proto/base/base.h"

/* Initialize it to zeros. */
struct lease {
    unsigned routes;
    uint64_t claim; /* the number of this end's latest claim; they count up */
    uint64_t granted; /* the highest claim granted since the link came up */
    uint64_t grant_owed; /* the peer's claim, until it is answered */
    unsigned silent_beats;
    bool listened_to; /* for the next beat; see route_listen */
    bool has_carried; /* it has sent data for a multi-rail route since the last claim */
    bool retrying; /* it is being dialled in case it works again, and no route depends on that */
};

struct header;
struct link;
struct rails;

/* Counts one more route on the link, and starts the heartbeat. Dials the link if it is not up. */
void lease_take(struct rails *rails, struct link *link);

/* Undoes one lease_take. */
void lease_release(struct link *link);

/* Sends a new claim if the link is up, and returns its number. Its grant also shows that everything sent
 * before it has arrived. */
uint64_t lease_claim(struct link *link);

/* Resets the lease after the link has come up or gone down. Makes a new claim if any route uses the link. */
void lease_restart(struct link *link);

/* Records that a packet of any kind has arrived, and handles claims and grants. Safe inside a UCX
 * callback. */
void lease_note_packet(struct rails *rails, struct link *link, const struct header *header);

/* The heartbeat timer's callback; `context` is the rails. Repeats claims, fails silent links and redials
 * dead ones. */
void lease_beat(int fd, short what, void *context);
