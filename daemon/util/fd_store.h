/* systemd's file descriptor store, which keeps descriptors open across a restart of the daemon.
 *
 * Descriptors are stored in bundles: one for the daemon, one for each client and one for each group. The
 * fd_bundle functions accept a NULL bundle, which holds nothing. So a daemon without a service manager
 * runs the same code. */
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

/* Takes the descriptors that the service manager passed at startup. Leaves `*out` unchanged if there are
 * none. Returns 0 or -errno. The caller frees `*out` even after a failure. */
int store_open(struct store **out);

/* Frees the store. Free the bundles that it gave out first. Accepts NULL. */
void store_free(struct store *store);

/* Returns the socket that activated the daemon, which the caller then owns. Returns -1 if there is none,
 * if it has been taken already, or if `store` is NULL. */
int store_take_listener(struct store *store);

/* Returns true if descriptors can be stored. Accepts NULL. */
bool store_is_open(const struct store *store);

/* Waits up to 5 seconds for the service manager to process all earlier requests. Any thread may call it. */
void store_flush(void);

/* Returns the next bundle of this kind that the previous daemon left, or NULL. The caller owns it. */
struct fd_bundle *store_inherit(struct store *store, enum fd_bundle_kind kind);

/* Returns true if that would return a bundle. Accepts NULL. */
bool store_has_inherited(const struct store *store, enum fd_bundle_kind kind);

/* Returns an empty bundle, or NULL if the store is not open or memory is short. A `number` of 0 picks an
 * unused one. */
struct fd_bundle *fd_bundle_new(struct store *store, enum fd_bundle_kind kind, uint32_t number);

/* Removes all the bundle's descriptors from the store, and frees it. */
void fd_bundle_free(struct fd_bundle *bundle);
DEFINE_CLEANUP(struct fd_bundle *, fd_bundle_free)

/* Charges the bundle's names to one user's counter, `*used`, from now on. The space for names is limited,
 * and a user may take no more of it than remains free. */
void fd_bundle_assign(struct fd_bundle *bundle, size_t *used);

/* Returns the bundle's number, or 0 for NULL. */
uint32_t fd_bundle_number(const struct fd_bundle *bundle);

/* Stores a copy of `fd`, replacing any item of the same kind and index. An incomplete bundle is useless,
 * so on failure this frees the bundle and sets it to NULL. */
void fd_bundle_put(struct fd_bundle **bundle, enum item_kind kind, uint32_t index, int fd);

/* Removes an item from the store, if it is there. */
void fd_bundle_remove(struct fd_bundle *bundle, enum item_kind kind, uint32_t index);

/* Returns the next inherited descriptor of this kind, or -1 if none is left. The caller owns it, and the
 * service manager keeps its copy. Sets `*index` unless `index` is NULL. */
int fd_bundle_take(struct fd_bundle *bundle, enum item_kind kind, uint32_t *index);
