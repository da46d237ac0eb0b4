/* What each rank of a v form says that it sends to, and expects from, each other. */
#pragma once

#include "proto/local/blocks.h"

/* One end's word on one block. */
struct claim {
    uint32_t sender, receiver;
    enum side side; /* INPUT if the sender says so */
    uint64_t count;
};

typedef void claim_visitor(void *context, const struct claim *claim);

/* Visits a rank's claims, other than those of nothing. `blocks` has an entry for each side. */
void pairs_visit(const struct signature *signature, uint32_t rank, uint32_t group_size,
                 const struct blocks *blocks, claim_visitor *visit, void *context);

/* A sender's claim and its receiver's cancel if they have the same count. Without knowing `salt`, nobody can
 * make any others cancel. */
uint64_t claim_hash(const struct claim *claim, uint64_t salt);

/* The sum of a rank's hashes. */
uint64_t pairs_checksum(const struct signature *signature, uint32_t rank, uint32_t group_size,
                        const struct blocks *blocks, uint64_t salt);
