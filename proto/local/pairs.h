/* Checks the counts of a v form, such as alltoallv. Each rank claims a count for every block that it sends
 * or receives. The hashes of all ranks' claims sum to 0 if senders and receivers agree. */
#pragma once

#include "proto/local/blocks.h"

/* The count that the sender or the receiver gives for one block. */
struct pair_count {
    uint32_t sender, receiver;
    enum side side; /* INPUT if the sender says so */
    uint64_t count;
};

typedef void pair_visitor(void *context, const struct pair_count *pair);

/* Calls `visit` for each of a rank's claims with a nonzero count. `blocks` has an entry for each side. */
void pairs_visit(const struct signature *signature, uint32_t rank, uint32_t group_size,
                 const struct blocks *blocks, pair_visitor *visit, void *context);

/* Returns a hash such that the sender's and receiver's sum to 0 if their counts match. `salt` keeps a rank
 * from choosing other claims that cancel. */
uint64_t pair_hash(const struct pair_count *pair, uint64_t salt);

/* Returns the sum of the hashes of a rank's claims. */
uint64_t pairs_checksum(const struct signature *signature, uint32_t rank, uint32_t group_size,
                        const struct blocks *blocks, uint64_t salt);
