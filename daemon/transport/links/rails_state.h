/* What the rails share with the transfers on them. */
#pragma once

#include "daemon/transport/links/pace.h"
#include "daemon/transport/links/rails.h"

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

    struct chunk *spare; /* a list */
    struct pending_transfer *waiting; /* oldest first */
    struct link *owing; /* held until their receipts and grants are sent */
    struct event *beat;
    struct pace pace;
    unsigned beats;
    struct event *report_due;
    bool carried; /* since the last reports */
};

/* Has the links reported soon. */
void rails_note_traffic(struct rails *rails);

/* A packet that is only a header, if the link is up. Says no if there is no memory. */
bool rails_say(struct link *link, uint16_t kind, uint64_t number);
/* Has the link's receipt and grant sent from outside UCX. */
void rails_owe(struct rails *rails, struct link *link);

/* transfer.c */
void transfers_resume(struct rails *rails);
void transfers_free(struct rails *rails);
