/* What one user has on this node, against what the user may have. */
#pragma once

#include <uthash.h>

#include "daemon/config/config.h"
#include "daemon/transport/links/share.h"

enum resource {
    RESOURCE_MEMORY,
    RESOURCE_GROUPS,
    RESOURCE_CONNECTIONS,
    RESOURCE_REGIONS,
    RESOURCE_COUNT,
};

extern const char *const resource_names[RESOURCE_COUNT];

/* It lasts as long as the daemon, so any thread may keep one. */
struct account {
    uid_t uid;
    UT_hash_handle hh;
    _Atomic uint64_t limits[RESOURCE_COUNT];
    _Atomic uint64_t used[RESOURCE_COUNT];
    uint32_t calls_in_flight;
    struct share share;

    /* The main thread's. */
    size_t stored; /* its room in the service manager's store */
    unsigned spare_connections; /* open, and not charged */
    int64_t quiet_until; /* the journal hears of no more of its failed joins before then */
    uint64_t turn; /* the last that the user has spent time in, and how much; see client.h */
    int64_t spent;
};

struct accounts {
    struct account *by_uid;
    struct sharing sharing;
    const struct config *config; /* NULL for no limits, as while running jobs are taken over */
};

/* For the main thread. NULL if out of memory. */
struct account *account_get(struct accounts *accounts, uid_t uid);
/* A user who is past a new limit keeps what it has. Borrows `config`. */
void accounts_set_limits(struct accounts *accounts, const struct config *config);
void accounts_free(struct accounts *accounts);

/* Embedded in what it pays for. */
struct charge {
    _Atomic uint64_t *used;
    uint64_t amount;
};

/* For any thread. Returns 0 or -EDQUOT. */
int account_charge(struct account *account, enum resource resource, uint64_t amount, struct charge *out);
/* Accepts zeros, and leaves them. */
void charge_release(struct charge *charge);

/* "user 1000 would go past its limit of 8192 groups on node2 (groups_per_user in colld.conf, ...)" */
#define LIMIT_TEXT_BYTES (NODE_NAME_BYTES + 192)
const char *account_explain(const struct account *account, enum resource resource, const char *node,
                            char text[LIMIT_TEXT_BYTES]);
