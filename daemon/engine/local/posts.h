/* Reads the members' posts of a call, trusting nothing in them. */
#pragma once

#include "daemon/engine/local/members.h"
#include "daemon/engine/local/vcoll_totals.h"

/* All must have posted. Holds the call's regions until members_end. Only if the signature check is agreed may
 * the call go on. */
struct sig_check posts_read(struct members *members, uint64_t number);

struct vcoll_totals posts_vcoll_totals(const struct members *members, uint64_t salt);

/* A member's blocks, for each side. */
static inline void posts_blocks(const struct members *members, uint32_t member, struct blocks blocks[SIDES])
{
    for (enum side side = INPUT; side < SIDES; side++)
        blocks[side] = members->each[member].sides[side].blocks;
}
