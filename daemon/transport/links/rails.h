/* A data thread's rails: one UCP worker on each network interface and on each RDMA port, with its links to
 * other nodes' data threads. Only that thread may use them, unless a function says otherwise. */
#pragma once

#include "daemon/transport/links/links.h"

struct rails;

/* The header of every packet on a data link. The transport adds to `offset`, and sets `measured`. */
struct packet_header {
    uint64_t generation;
    uint64_t exchange; /* the number of the agreement that opened the call; see agreement.h */
    uint32_t epoch; /* the group's; exchanges are numbered within it */
    uint32_t segment;
    uint32_t ordinal; /* see struct step */
    uint32_t total, offset; /* the message's length, and this packet's place in it */
    uint16_t sender; /* among the group's nodes */
    uint8_t kind;
    uint8_t measured; /* the sender wants an acknowledgement */
    uint64_t address; /* of an exposed buffer, or a number; see the kinds below */
};

_Static_assert(NODES_MAX <= UINT16_MAX, "a sender fits its field");

enum {
    PACKET_DATA,
    PACKET_KEY, /* exposes `total` bytes; the payload is the key */
    PACKET_DONE, /* the sender has finished with the exposed buffer */
    PACKET_AGREEMENT, /* a batch of agreement messages; it is never split */
    PACKET_ACK, /* acknowledges `address` bytes */
    PACKET_PROBE, /* for this and PACKET_PROBE_ACK, `address` is the probe's number; see probe.h */
    PACKET_PROBE_ACK,
};

/* A snapshot of a data link, for status reports. */
struct link_report {
    struct link_key key;
    uint32_t worker, rail;
    bool up; /* and not bypassed */
    bool peer_lacks_rdma;
    const char *failure; /* a static string, if the link is needed and has stayed down; otherwise NULL */
    struct address address;
    char transports[96];
    uint64_t bandwidth, sent;
};

struct rails_owner {
    void *context;
    /* Called inside UCX's callback. Packets may arrive in any order, even within one message. */
    void (*received)(void *context, struct link *from, const struct packet_header *header,
                     const struct packet *packet);
    /* A link has failed. The owner should call route_note_failure for each of its routes. */
    void (*failed)(void *context, const struct link *link, const char *why);
    /* Called when a link opens or closes, and soon after it has sent data. */
    void (*changed)(void *context, const struct link_report *report);
    /* Called before each heartbeat. The owner calls route_listen for the routes that it wants monitored. */
    void (*beating)(void *context);
};

/* Creates a listening UCP worker on each device and each usable port, for data thread `worker`. A port that
 * fails gets an error, and is left out. Borrows `node_table` and `base`, and copies `owner`. Returns 0 or
 * -errno. */
int rails_new(const struct node_table *node_table, const struct devices *devices, struct rdma_ports *ports,
              uint32_t worker, struct event_base *base, const struct rails_owner *owner, struct rails **out);

/* Closes all links and drops the queued transfers. Accepts NULL. */
void rails_free(struct rails *rails);

/* Returns the addresses that peers dial. The message never changes, so any thread may read it. */
const Pb__Worker *rails_message(const struct rails *rails);

/* Progresses every rail, sends pending acknowledgements, and resumes queued transfers. Returns true if
 * any rail's worker made progress. */
bool rails_progress(struct rails *rails);

/* Arms every rail's wakeup. Returns true if the thread may sleep. */
bool rails_arm(struct rails *rails);

/* Closes every link to a node, without calling `failed`. */
void rails_drop(struct rails *rails, uint32_t node);
