/* The rails' private state, shared by rails.c, probe.c, route.c and transfer.c. */
#pragma once

#include "daemon/transport/links/heartbeat.h"
#include "daemon/transport/links/rails.h"

struct rail {
    uint32_t number;
    struct links *links;
};

struct rails {
    struct rails_owner owner;
    const struct node_table *node_table;
    uint32_t count;
    struct rail each[RAILS_MAX]; /* those over TCP come first */
    Pb__Worker message;
    Pb__Address addresses[RAILS_MAX], *address_list[RAILS_MAX]; /* by number */
    Pb__Lane lane;

    struct chunk *spare; /* a free list */
    struct pending_transfer *waiting; /* oldest first */
    struct link *owing; /* held until their acknowledgements are sent */
    struct event *beat;
    struct beat_timing timing;
    struct event *report_due;
    bool carried; /* since the last reports */
};

/* Reports a link to the owner. Its transports are included only with `describe`, for which it must be up. */
void rails_report(const struct rails *rails, const struct link *link, bool describe);

/* Schedules a report of the links that have sent data. */
void rails_note_traffic(struct rails *rails);

/* Counts a beat in which a link was needed and down, and reports the link if that goes on. Returns true if it
 * has reported it. */
bool rails_note_link_down(const struct rails *rails, struct link *link);

/* Sends a header-only packet, with `number` in its `address`. Does nothing if the link is down. Returns
 * false only if out of memory. */
bool rails_send_header(struct link *link, uint8_t kind, uint64_t number);

/* Queues the link, so that rails_progress sends its acknowledgements, or reports its return, outside UCX's
 * callback. */
void rails_queue_acks(struct rails *rails, struct link *link);

/* Sends as much of each queued transfer as is allowed now, oldest first. */
void transfers_resume(struct rails *rails);

/* Frees the queued transfers and the spare chunks. */
void transfers_free(struct rails *rails);
