/* Finds a sender and a receiver that disagree on the size of a block, after a v form's checksum has
 * failed.
 *
 * This is a 64-ary search. All pairs of ranks are divided among the buckets, and the nodes sum each
 * bucket's checksum. The first bucket with a nonzero sum is divided again, until it holds one pair.
 * Cost: log64(ranks^2) exchanges of constant size. */
#pragma once

#include "daemon/engine/local/members.h"

#define BUCKETS 64

/* The nodes sum buckets as arrays of uint64_t. */
struct bucket {
    uint64_t checksum, counts[SIDES];
};

/* Pairs are numbered sender * size + receiver. */
struct mismatch_search {
    uint64_t first, width; /* the first pair in the first bucket, and the pairs per bucket */
};

/* Returns a search that covers every pair of ranks. */
struct mismatch_search mismatch_search_open(uint32_t group_size);

/* Fills `buckets` with this node's contribution to the current round. */
void mismatch_search_fill(const struct mismatch_search *search, const struct members *members, uint64_t salt,
                          struct bucket buckets[BUCKETS]);

/* Narrows the search, given the buckets summed over the group. Returns true if the pair has been found,
 * and then records it in `sig_check`. */
bool mismatch_search_narrow(struct mismatch_search *search, const struct members *members,
                            const Pb__Formation *formation, const struct bucket buckets[BUCKETS],
                            struct sig_check *sig_check);
