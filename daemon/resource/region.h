/* A client's sealed memfds, mapped into the daemon. The main thread adds and drops them; data threads hold
 * them for the length of a call, so a region that is dropped in mid-call stays mapped until then. */
#pragma once

#include "daemon/resource/account.h"
#include "proto/shm/layout.h"

#define REGIONS_MAX 1024 /* per client */

struct region;
struct regions;

/* A table starts with one reference. */
struct regions *regions_new(struct account *account);
struct regions *regions_get(struct regions *regions);
void regions_put(struct regions *regions);

/* May take `*fd`. -EBADF unless it is a sealed memfd, -EMFILE past REGIONS_MAX, and -EDQUOT
 * past the user's limit of what it sets `lacking` to. */
int regions_add(struct regions *regions, uint32_t id, int *fd, enum resource *lacking);
void regions_drop(struct regions *regions, uint32_t id);

/* A descriptor that shares nothing with the client's but the file, or -1. The service manager would refuse a
 * copy of one that it holds for another connection. */
int regions_reopen(const struct regions *regions, uint32_t id);

void regions_measure(struct regions *regions, uint32_t *count, uint64_t *bytes);

/* The address of `bytes` at `where`, or NULL if they do not lie in a region. Sets `held` on success. */
uint8_t *regions_resolve(struct regions *regions, place where, size_t bytes, struct region **held);
void region_put(struct region *region);
