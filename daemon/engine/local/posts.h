/* Reads and validates the calls that members post in shared memory. Their contents are untrusted. */
#pragma once

#include "daemon/engine/local/members.h"
#include "daemon/engine/local/vcoll_totals.h"

/* Returns false while the daemon must wait for a member to stage an input that it did not stage with its
 * post. Every member must have posted the call. */
bool posts_are_staged(const struct group_shm *shm, uint64_t number);

/* Reads call `number`, which every member must have posted. Holds its regions until members_end. Returns
 * the comparison of the members' signatures; the call may run only if they agree. */
struct sig_check posts_read(struct members *members, uint64_t number);

/* Replaces posts_read for a call that has completed here, given what that returned. The members then have no
 * buffers in it. */
void posts_recall(struct members *members, uint64_t number, const struct sig_check *sig_check);

/* Returns this node's contribution to the totals of a v form. Call after posts_read. */
struct vcoll_totals posts_vcoll_totals(const struct members *members, uint64_t salt);

/* Copies a member's input and output block descriptions to `blocks`. */
static inline void posts_blocks(const struct members *members, uint32_t member, struct blocks blocks[SIDES])
{
    for (enum side side = INPUT; side < SIDES; side++)
        blocks[side] = members->each[member].sides[side].blocks;
}
