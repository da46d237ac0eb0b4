/* Finds a sender and a receiver that disagree on a block, once the checksum has shown that there are such.
 *
 * All pairs of ranks are dealt into a few buckets, and the nodes add up each bucket's checksum. The first
 * that is wrong is dealt out again, until it holds one pair: log64(ranks^2) exchanges, of a constant size. */
#pragma once

#include "daemon/engine/local/members.h"

#define BUCKETS 64

/* Nodes add these word by word. */
struct bucket {
    uint64_t checksum, counts[SIDES];
};

/* Pairs are numbered sender * size + receiver. */
struct mismatch_search {
    uint64_t first, width; /* of the first bucket */
};

struct mismatch_search mismatch_search_open(uint32_t group_size);

/* This node's part of each bucket. */
void mismatch_search_fill(const struct mismatch_search *mismatch_search, const struct members *members,
                          uint64_t salt, struct bucket buckets[BUCKETS]);

/* Takes the group's buckets. Says whether the pair is found, and then names it in the signature check. */
bool mismatch_search_narrow(struct mismatch_search *mismatch_search, const struct members *members,
                            const Pb__Formation *formation, const struct bucket buckets[BUCKETS],
                            struct sig_check *sig_check);
