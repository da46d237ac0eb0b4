/* Lets a group's members on one node read one another's colld_alloc memory in place.
 *
 * A member lists an arena in the shared segment, with the descriptor that it holds for it. Each other member
 * opens that through /proc, maps it read-only, and adds itself to the entry's count of readers. The owner
 * relies on an entry only once all have done so. If one cannot, as across pid namespaces, calls just keep
 * using the windows. The caller holds the group's lock. */
#pragma once

#include "client/lib/process/arena.h"
#include "proto/shm/group_shm.h"

/* Starts as zeros. */
struct peer_regions {
    struct peer_mapping *mappings; /* LISTED_REGIONS for each member; NULL until one is needed */
    uint64_t listings_seen;
};

/* Lists the arena, if it is not listed yet and there is room. Returns true if every other member has mapped
 * it. */
bool peer_regions_list(const struct group_shm *shm, uint32_t self, struct arena *arena);

/* Returns true if a member has listed an arena since the last peer_regions_map. */
static inline bool peer_regions_have_changed(const struct peer_regions *peers, const struct group_shm *shm)
{
    return load_acquire(&shm->shared->listings) != peers->listings_seen;
}

/* Maps the arenas that the other members have listed. May unmap what peer_regions_find returned earlier. */
void peer_regions_map(struct peer_regions *peers, const struct group_shm *shm, uint32_t self);

/* Returns this process's address for a place in another member's arena, or NULL if that is not mapped. */
const uint8_t *peer_regions_find(const struct peer_regions *peers, uint32_t owner, place where);

/* Unmaps everything. */
void peer_regions_close(struct peer_regions *peers, const struct group_shm *shm);
