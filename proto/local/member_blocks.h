/* A member's stages in a call that is not of vectors. member.c says when each may run. */
#pragma once

#include "proto/local/member.h"

/* Finds how many fragments there are and where each block passes, or says no if the daemon has yet to tell.
 */
bool member_blocks_cut(struct member_part *part);

/* Whether the input goes through the member's window. */
bool member_blocks_streams(const struct member_part *part);

void member_blocks_give(const struct member_part *part, uint64_t fragment);
/* Says no if another member has yet to give this fragment. */
bool member_blocks_take(const struct member_part *part, uint64_t fragment);
