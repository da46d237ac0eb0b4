/* The ranks that have come to a home under one name. This keeps the books; home.c acts on them. */
#pragma once

#include <uthash.h>

#include "daemon/group/name.h"
#include "peer.pb-c.h"

/* A node's latest offer. */
struct entry {
    struct entry *prev, *next;
    uint32_t node;
    Pb__Notice *notice;
    Pb__Party *party; /* in `notice` */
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
    struct entry *entries;
    uint32_t size, seated, gone;
    uint8_t *presence; /* for each rank; NULL until the first */
    struct census *census; /* in a shrink, while any are seated */
};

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

/* The seated ranks as a group, with all that gathering_draft allocates. */
struct draft {
    Pb__Formation formation;
    Pb__Party *parties;
};

/* Renumbers survivors, so only gathering_clear may follow. Returns 0 or -ENOMEM. */
int gathering_draft(const struct gathering *gathering, struct draft *draft);
/* Accepts zeros. */
void draft_cleanup(struct draft *draft);

/* "rank 2, rank 5 never joined; rank 0 came and went" */
void gathering_describe_missing(const struct gathering *gathering, char *text, size_t size);
