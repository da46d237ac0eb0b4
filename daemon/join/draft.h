/* The ranks that are seated in a gathering, as a Formation. */
#pragma once

#include "daemon/join/gathering.h"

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
