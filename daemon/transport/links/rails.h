/* A data thread's workers, one on each network device, and the routes over them to its like on other nodes.
 */
#pragma once

#include "daemon/transport/host/device.h"
#include "daemon/transport/links/links.h"

struct rails;

/* On every packet of a call. The rails see to `offset` and `metered`, and to receipts. */
struct header {
    uint64_t generation, call;
    uint32_t segment;
    uint32_t sender; /* among the group's nodes */
    uint32_t ordinal; /* see struct step */
    uint32_t total, offset; /* the message's length, and this packet's place in it */
    uint16_t kind;
    uint16_t metered; /* the sender wants a receipt */
    uint64_t address; /* of what is exposed */
};

enum {
    PACKET_DATA,
    PACKET_KEY, /* exposes `total` bytes; the payload is the key */
    PACKET_DONE, /* with what was exposed */
    PACKET_RECEIPT, /* for `address` bytes */
    PACKET_CLAIM, /* these two keep a lease; `address` numbers the claim */
    PACKET_GRANT,
};

/* A data link as it is now. */
struct link_report {
    struct link_key key;
    uint32_t worker, rail;
    bool up;
    struct address address;
    char transports[96];
    uint64_t bandwidth, sent;
};

struct rails_owner {
    void *context;
    /* Inside UCX. Packets of any message come in any order. */
    void (*received)(void *context, struct link *from, const struct header *header,
                     const struct packet *packet);
    /* The owner is to pass this on to route_survives, for each of its routes. */
    void (*failed)(void *context, const struct link *link, const char *why);
    /* When a link opens or closes, and soon after it has carried something. */
    void (*changed)(void *context, const struct link_report *report);
    /* Before each heartbeat. The owner is to call route_listen for the routes that need one. */
    void (*beating)(void *context);
};

int rails_new(const struct node_table *node_table, const struct devices *devices, uint32_t worker,
              struct event_base *base, const struct rails_owner *owner, struct rails **out);
void rails_free(struct rails *rails);

/* For peers to dial. It never changes, so any thread may read it. */
const Pb__Worker *rails_message(const struct rails *rails);

/* As for links. */
bool rails_progress(struct rails *rails);
bool rails_arm(struct rails *rails);
void rails_drop(struct rails *rails, uint32_t node);

/* Memory that every rail has registered. rails_unregister accepts zeros. */
struct registered {
    struct registration on[RAILS_MAX];
};

int rails_register(struct rails *rails, void *memory, size_t bytes, struct registered *registered);
void rails_unregister(struct rails *rails, struct registered *registered);

uint32_t rails_rail_of(const struct rails *rails, const struct link *link);
