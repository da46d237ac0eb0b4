/* What each user's ranks have done on this node since the daemon started: the ledgers of groups that have
 * ended, and those on the boards. A rank can write anything there, which falsifies only its own user's book.
 */
#pragma once

#include "daemon/group/group.h"
#include "daemon/status/answers.h"

/* Later users share one more, so that the number of series is bounded. */
#define BOOKS_MAX 256

struct totals {
    uint64_t calls[COLLECTIVE_COUNT], bytes[COLLECTIVE_COUNT];
    uint64_t latencies[LATENCY_BUCKETS], latency_sum;
    uint64_t failures[STATUS_COUNT];
    uint64_t lateness;
};

void totals_add(struct totals *totals, const struct ledger *ledger);

struct book {
    const struct account *account; /* NULL in the shared one */
    struct totals totals;
    uint64_t endings[STATUS_COUNT]; /* of groups, by what broke them; OK if their ranks just left */

    /* Only in a copy from books_read. */
    uint64_t groups[GROUP_STATES], clients;
};

struct books {
    size_t count;
    struct book each[BOOKS_MAX + 1];
};

int books_new(struct books **out);
/* Accepts NULL. */
void books_free(struct books *books);
DEFINE_CLEANUP(struct books *, books_free)

/* Leaves out what inherited groups have done so far, which the last daemon has counted. */
void books_disregard_past(struct books *books, const struct status *status);
/* For a group that is about to be freed. */
void books_close_group(struct books *books, const struct group *group);

/* A copy that is up to date, or NULL if there is no memory. */
struct books *books_read(struct status *status);
