/* What the rails share with the transfers on them. */
#pragma once

#include "daemon/transport/rails.h"

struct rail {
    struct rails *rails;
    struct links *links;
    Pb__Address message;
};

struct rails {
    struct rails_owner owner;
    uint32_t count;
    struct rail each[RAILS_MAX];
    Pb__Worker message;
    Pb__Address *addresses[RAILS_MAX];

    struct piece *spare; /* a list */
    struct link *owing; /* held until their receipts are sent */
    struct event *report_due;
    bool carried; /* since the last reports */
};

/* Has the links reported soon. */
void rails_note_traffic(struct rails *rails);

/* transfer.c */
void transfers_take_packet(struct rails *rails, struct link *from, const struct packet *packet);
void transfers_send_receipts(struct rails *rails);
void transfers_free_spares(struct rails *rails);
