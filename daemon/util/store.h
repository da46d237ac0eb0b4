/* The descriptors that the service manager holds for the daemon, and hands to the next one.
 *
 * They lie on shelves, one for each client and each group. A NULL shelf holds nothing, so a daemon that runs
 * without a service manager takes the same paths. */
#pragma once

#include "proto/base/base.h"

enum shelf_kind {
    SHELF_DAEMON = 's',
    SHELF_CLIENT = 'c',
    SHELF_GROUP = 'g',
};

enum item_kind {
    ITEM_RECORD = 'm',
    ITEM_SOCKET = 's',
    ITEM_DOORBELL = 'd', /* by worker */
    ITEM_REGION = 'r', /* by id */
    ITEM_BOARD = 'b',
    ITEM_WATCH = 'w', /* by member */
};

struct store;
struct shelf;

/* Takes what the service manager has passed. Leaves `*out` alone if that is nothing. */
int store_open(struct store **out);
/* Once every shelf is freed. */
void store_free(struct store *store);

/* The socket that activated the daemon, once, or -1. Accepts NULL. */
int store_take_listener(struct store *store);
/* Whether anything can be stored. Accepts NULL. */
bool store_is_open(const struct store *store);
/* Returns once the service manager has all that it was sent. */
void store_flush(void);

/* Gives up one of the last daemon's shelves, or returns NULL if there are no more of the kind. */
struct shelf *store_inherit(struct store *store, enum shelf_kind kind);

/* NULL unless the store is open. A `number` of 0 asks for an unused one. */
struct shelf *shelf_new(struct store *store, enum shelf_kind kind, uint32_t number);
/* The service manager lets go of all that is on it. */
void shelf_free(struct shelf *shelf);
DEFINE_CLEANUP(struct shelf *, shelf_free)

/* Counts the shelf's room in `*used` from now on, as one user's. That may take no more than it leaves free.
 */
void shelf_assign(struct shelf *shelf, size_t *used);

/* 0 for NULL. */
uint32_t shelf_number(const struct shelf *shelf);

/* Borrows `fd`, which replaces any item of that name. Half a shelf is of no use, so if the store is full this
 * frees the shelf and sets it to NULL. */
void shelf_put(struct shelf **shelf, enum item_kind kind, uint32_t index, int fd);
void shelf_remove(struct shelf *shelf, enum item_kind kind, uint32_t index);

/* The inherited descriptor of some item of the kind, which stays on the shelf, or -1 when all have been
 * taken. `index` may be NULL. */
int shelf_take(struct shelf *shelf, enum item_kind kind, uint32_t *index);
