/* The ranks that have come to a home under one name. This keeps the books; home.c acts on them. */
#pragma once

#include <uthash.h>

#include "daemon/group/name.h"
#include "peer.pb-c.h"

/* A node's latest offer. */
struct entry {
    uint32_t node;
    UT_hash_handle hh;
    Pb__Notice *notice;
    Pb__Offer *offer; /* in `notice` */
    size_t seated; /* that many of its joiners, which come first, hold their ranks */

    /* An offer may cross with the news that its joiners have been dealt with. They are ignored for a while:
     * not for ever, since the news may have been lost with some third node. */
    uint64_t spent_ticket;
    int64_t spent_until;

    uint64_t told_of; /* the ticket of the home's own joiner that the node last heard of */
};

enum presence {
    PRESENCE_NEVER,
    PRESENCE_HERE,
    PRESENCE_GONE
};

struct gathering {
    struct group_name name;
    UT_hash_handle hh;
    struct entry *entries; /* by node */
    uint32_t size, seated, gone;
    uint8_t *presence; /* for each rank; NULL until the first */
    struct census *census; /* in a shrink, while any are seated */
    int64_t circle_due; /* when the nodes that the census needs may be asked for again */
};

/* NULL if the node has none. */
struct entry *gathering_entry(const struct gathering *gathering, uint32_t node);

/* Takes `notice` in place of the entry's last, whose joiners lose their seats. */
void gathering_replace(struct gathering *gathering, struct entry *entry, Pb__Notice *notice);

/* Seats the entry's joiner at `index`, or returns -EEXIST if its rank is taken, -ERANGE if those seated
 * have another size, or -ENOMEM. Only joiners before `index` are moved. */
int gathering_seat(struct gathering *gathering, struct entry *entry, size_t index);
/* Only joiners after `index` are moved. */
void gathering_unseat(struct gathering *gathering, struct entry *entry, size_t index);

/* Everyone has been dealt with; the next to come start afresh. */
void gathering_clear(struct gathering *gathering, int64_t spent_until);

/* A seated joiner with this rank, or any for UINT32_MAX. Sets `entry`. */
const Pb__Joiner *gathering_find(const struct gathering *gathering, uint32_t rank,
                                 const struct entry **entry);

/* "rank 2, rank 5 never joined; rank 0 joined but gave up" */
void gathering_describe_missing(const struct gathering *gathering, char *text, size_t size);

/* It borrows from the gathering's offers. */
struct draft {
    Pb__Formation formation;
    Pb__Party *parties;
    uint32_t *ranks, *pids; /* of all parties, like `tickets` */
    uint64_t *tickets;
};

/* Survivors get their new ranks. Returns 0 or -ENOMEM. */
int draft_write(struct draft *draft, const struct gathering *gathering);
/* Accepts zeros. */
void draft_cleanup(struct draft *draft);
