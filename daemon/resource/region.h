/* Regions: a client's sealed memfds, mapped into the daemon.
 *
 * The main thread adds and drops them. A data thread holds a reference during a call, so a region that is
 * dropped meanwhile stays mapped until the call ends. */
#pragma once

#include "daemon/resource/account.h"
#include "daemon/transport/links/memory.h"
#include "proto/shm/layout.h"

#define REGIONS_MAX 1024 /* per client */

struct region;
struct regions;

/* Returns an empty table with one reference, or NULL if out of memory. Its regions are charged to
 * `account`. */
struct regions *regions_new(struct account *account);

/* Adds a reference, and returns `regions`. */
struct regions *regions_get(struct regions *regions);

/* Drops a reference. The last one frees the table. Accepts NULL. */
void regions_put(struct regions *regions);

/* Maps a memfd as region `id`, unless that exists already. May take `*fd` and set it to -1, even on
 * failure. Returns 0 or -errno: -EBADF if it is not a sealed memfd, -EMFILE beyond REGIONS_MAX, or -EDQUOT
 * with `*lacking` set to the quota that ran out. */
int regions_add(struct regions *regions, uint32_t id, int *fd, enum resource *lacking);

/* Removes a region from the table. Ignores an unknown `id`. */
void regions_drop(struct regions *regions, uint32_t id);

/* Opens an existing region's file again, and returns the new descriptor or -1. This is for the fd store,
 * which would refuse a duplicate of a descriptor that it holds for another connection. */
int regions_reopen(const struct regions *regions, uint32_t id);

/* Gets the number of regions and their total size. Main thread only. */
void regions_measure(struct regions *regions, uint32_t *count, uint64_t *bytes);

/* Returns the address of `bytes` bytes at `where`, or NULL if they are not inside one region. On success,
 * sets `*held` to a reference that the caller drops with region_put. Any thread may call it. */
uint8_t *regions_resolve(struct regions *regions, place where, size_t bytes, struct region **held);

/* Returns the region's mapping, for transfers. It is valid while the caller holds a reference. */
struct memory *region_memory(struct region *region);

/* Drops a reference. The last one unregisters and unmaps the region and refunds its charges. Accepts NULL. */
void region_put(struct region *region);
