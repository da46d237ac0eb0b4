/* Liveness of a data link.
 *
 *     PACKET_PROBE n       a numbered probe
 *     PACKET_PROBE_ACK n   the peer's acknowledgement of probe n
 *
 * A new route sends a probe on each of its links, and sends no data on a link until that probe is
 * acknowledged. So a new group never uses a dead rail, and a failed link can have lost data only for routes
 * whose probes it had acknowledged. The latest probe is repeated as a heartbeat until it is acknowledged, and
 * after that whenever route_listen asks for it.
 *
 * An RDMA link has two more rules:
 *
 * - It fails once it has been silent for RECONNECT_TIME while the same thread of the peer answers over TCP.
 *   If a fetch is under way, it fails even without that answer. A fetch needs nothing of the peer's daemon,
 *   and a rank that gives up must wait for it to end.
 * - A new route puts it *on trial*: it is monitored until it has answered or has been reported as dead, even
 *   if the route closes first. So even the shortest job finds out whether RDMA works. */
#pragma once

#include "daemon/transport/links/heartbeat.h"

#define RDMA_IS_SILENT "no RDMA packet gets through"

/* Initialize it to zeros. */
struct probe_state {
    unsigned routes;
    uint64_t seq; /* the number of this end's latest probe; they count up */
    uint64_t acked; /* the highest probe acknowledged since the link came up */
    uint64_t ack_owed; /* the peer's probe, until it is answered */
    struct liveness liveness;
    bool has_carried; /* it has sent data for a multi-rail route since the last probe */
    unsigned fetches; /* under way */
    unsigned outrun_beats; /* in which an RDMA link was silent, and a TCP link beside it was not */
};

struct packet_header;
struct link;
struct rails;

/* Counts one more route on the link, and starts the heartbeat. Dials the link if it is not up. */
void probe_add_route(struct rails *rails, struct link *link);

/* Undoes one probe_add_route. */
void probe_remove_route(struct link *link);

/* Sends a new probe if the link is up, and returns its number. Its acknowledgement also shows that everything
 * sent before it has arrived. */
uint64_t probe_send(struct link *link);

/* Resets the probe state after the link has come up or gone down. Makes a new probe if any route uses the
 * link. */
void probe_restart(struct link *link);

/* Records that a packet of any kind has arrived, and handles probes and their acknowledgements. Safe inside a
 * UCX callback. */
void probe_note_packet(struct rails *rails, struct link *link, const struct packet_header *header);

/* The heartbeat timer's callback; `context` is the rails. Repeats probes, fails silent links and redials
 * dead ones. */
void probe_beat(int fd, short what, void *context);
