/* A member's stages for collectives outside FAMILY_VECTOR. member.c decides when each may run. */
#pragma once

#include "proto/local/member.h"

/* Finds the number of fragments, and where each block is staged. Returns false if the daemon has not
 * published that number yet. */
bool member_blocks_cut(struct member_work *work);

/* Returns true if the input goes through the member's window. */
bool member_blocks_streams(const struct member_work *work);

/* Copies a fragment of the input into the member's window. The cell must be free. */
void member_blocks_copy_in(const struct member_work *work, uint64_t fragment);

/* Copies or reduces a fragment into the output. Returns false if another member's input has not arrived. */
bool member_blocks_copy_out(const struct member_work *work, uint64_t fragment);
