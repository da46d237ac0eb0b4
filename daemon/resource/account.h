/* Per-user quotas: what each user holds on this node, and the limits on it. */
#pragma once

#include <uthash.h>

#include "common.pb-c.h"
#include "daemon/config/config.h"
#include "daemon/transport/links/fair_share.h"
#include "proto/shm/call_stats.h"

enum resource {
    RESOURCE_MEMORY,
    RESOURCE_GROUPS,
    RESOURCE_CONNECTIONS,
    RESOURCE_REGIONS,
    RESOURCE_COUNT,
};

extern const char *const resource_names[RESOURCE_COUNT];

/* An account lasts as long as the daemon, so any thread may keep a pointer to it. */
struct account {
    uid_t uid;
    UT_hash_handle hh;
    _Atomic uint64_t limits[RESOURCE_COUNT];
    _Atomic uint64_t used[RESOURCE_COUNT];
    _Atomic uint64_t idle_memory; /* see account_charge_idle */
    uint32_t calls_in_flight;
    struct share share;

    /* Only the main thread uses the rest. */
    size_t stored; /* bytes of names in the fd store */
    unsigned spare_connections; /* open, and not charged */
    int64_t quiet_until; /* failed joins are not logged again before this time */
    uint64_t join_failures[STATUS_COUNT]; /* ranks whose join or shrink has failed, by status */
    size_t mpi_jobs, sequence_bytes; /* kept to compare the user's MPI calls; see daemon/watch */
    uint64_t turn; /* the last turn in which the user was served; see client.h */
    int64_t spent; /* time spent serving the user in that turn */
};

struct accounts {
    struct account *by_uid;
    struct sharing sharing;
    const struct config *config; /* NULL for no limits, as while running jobs are taken over */
};

/* Finds or creates a user's account. Returns NULL if out of memory. Main thread only. */
struct account *account_get(struct accounts *accounts, uid_t uid);

/* Applies the limits in `config` to all accounts. A user who is over a new limit keeps what it holds.
 * Borrows `config`. */
void accounts_set_limits(struct accounts *accounts, const struct config *config);

/* Counts one rank's failed join or shrink. A status that is no known error, which a peer may send, counts as
 * SYSTEM. Main thread only. */
void account_count_join_failure(struct account *account, Pb__Status status);

/* Frees every account, but not `accounts` itself. */
void accounts_free(struct accounts *accounts);

/* An amount charged to an account. It is embedded in the object that it pays for. */
struct charge {
    _Atomic uint64_t *used;
    uint64_t amount;
};

/* Charges `amount` to the account and records it in `*out`. Returns 0 or -EDQUOT. Any thread may call it. */
int account_charge(struct account *account, enum resource resource, uint64_t amount, struct charge *out);

/* Likewise for memory that is only kept for later calls. It must fit within the user's limit beside all other
 * memory, but it never makes another charge fail. */
int account_charge_idle(struct account *account, uint64_t bytes, struct charge *out);

/* Refunds a charge and zeroes it. Does nothing to a zeroed charge. */
void charge_release(struct charge *charge);

#define LIMIT_TEXT_BYTES (NODE_NAME_BYTES + 192)

/* Writes the message for an exceeded limit, and returns `text`. For example: "user 1000 would go past its
 * limit of 8192 groups on node2 (groups_per_user in colld.conf, ...)". */
const char *account_explain(const struct account *account, enum resource resource, const char *node,
                            char text[LIMIT_TEXT_BYTES]);
