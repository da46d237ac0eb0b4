/* The descriptors that the service manager holds for the daemon, and hands to the next one.
 *
 * They lie on fd bundles, one for each client and each group. A NULL fd bundle holds nothing, so a daemon
 * that runs without a service manager takes the same paths. */
#pragma once

#include "proto/base/base.h"

enum fd_bundle_kind {
    FD_BUNDLE_DAEMON = 's',
    FD_BUNDLE_CLIENT = 'c',
    FD_BUNDLE_GROUP = 'g',
};

enum item_kind {
    ITEM_RECORD = 'm',
    ITEM_SOCKET = 's',
    ITEM_DOORBELL = 'd', /* by worker */
    ITEM_REGION = 'r', /* by id */
    ITEM_SHM = 'b',
    ITEM_WATCH = 'w', /* by member */
};

struct store;
struct fd_bundle;

/* Takes what the service manager has passed. Leaves `*out` alone if that is nothing. */
int store_open(struct store **out);
/* Once every fd bundle is freed. */
void store_free(struct store *store);

/* The socket that activated the daemon, once, or -1. Accepts NULL. */
int store_take_listener(struct store *store);
/* Whether anything can be stored. Accepts NULL. */
bool store_is_open(const struct store *store);
/* Returns once the service manager has all that it was sent. */
void store_flush(void);

/* Gives up one of the last daemon's fd bundles, or returns NULL if there are no more of the kind. */
struct fd_bundle *store_inherit(struct store *store, enum fd_bundle_kind kind);

/* NULL unless the store is open. A `number` of 0 asks for an unused one. */
struct fd_bundle *fd_bundle_new(struct store *store, enum fd_bundle_kind kind, uint32_t number);
/* The service manager lets go of all that is on it. */
void fd_bundle_free(struct fd_bundle *fd_bundle);
DEFINE_CLEANUP(struct fd_bundle *, fd_bundle_free)

/* Counts the fd bundle's room in `*used` from now on, as one user's. That may take no more than it leaves
 * free.
 */
void fd_bundle_assign(struct fd_bundle *fd_bundle, size_t *used);

/* 0 for NULL. */
uint32_t fd_bundle_number(const struct fd_bundle *fd_bundle);

/* Borrows `fd`, which replaces any item of that name. Half an fd bundle is of no use, so if the store is full
 * this frees the fd bundle and sets it to NULL. */
void fd_bundle_put(struct fd_bundle **fd_bundle, enum item_kind kind, uint32_t index, int fd);
void fd_bundle_remove(struct fd_bundle *fd_bundle, enum item_kind kind, uint32_t index);

/* The inherited descriptor of some item of the kind, which stays on the fd bundle, or -1 when all have been
 * taken. `index` may be NULL. */
int fd_bundle_take(struct fd_bundle *fd_bundle, enum item_kind kind, uint32_t *index);
