/* What is known of the calls on one communicator: for each call, the signature that was reported first. A
 * later report is compared with that. Old calls are forgotten, and calls that nobody reported leave holes. */
#pragma once

#include <uthash.h>

#include "daemon/resource/account.h"
#include "proto/shm/mpi_record.h"

/* Calls are compared between nodes in blocks of this many, by a hash that is called the block's digest. */
#define BLOCK_CALLS 256

/* Larger call numbers are refused, so that no arithmetic on them overflows. */
#define CALL_NUMBER_MAX (UINT64_C(1) << 62)

/* Calls that have one signature, and a rank that has made them. */
struct run {
    uint64_t first, last;
    struct signature signature;
    uint32_t rank, pid, node;
};

/* What a sequence holds. A communicator may have one of each on a node. */
enum scope {
    SCOPE_LOCAL, /* the calls of this node's ranks */
    SCOPE_CALLS, /* the latest calls of all nodes */
    SCOPE_DIGESTS, /* the digests of all nodes: block n is call n + 1, and its digest is the count */
    SCOPE_BLOCK, /* plus n: the calls of block n, from nodes whose digests differ */
};

struct sequence {
    struct sequence_key {
        uint64_t comm, scope;
    } key;
    UT_hash_handle hh;
    struct sequence *next_changed; /* these three are for its owner */
    bool is_changed;
    uint64_t forwarded;

    uint32_t size; /* of the communicator */
    struct account *account;
    struct charge charge;
    struct run *runs; /* a ring, in ascending order */
    uint64_t capacity, oldest, end; /* the last two count runs since the start */
    int64_t lap_began; /* when the ring last wrapped */
    uint64_t digested; /* blocks */
};

/* Returns an empty sequence whose memory is charged to `account`, or NULL if the user has too many. */
struct sequence *sequence_new(struct sequence_key key, uint32_t size, struct account *account);

/* Accepts NULL. */
void sequence_free(struct sequence *sequence);

/* Compares a run with the calls that are known, and appends those that are new. Returns false if they differ,
 * and sets `versions` to the known and the new version of the first such call. */
bool sequence_merge(struct sequence *sequence, const struct run *run, struct run versions[2]);

/* Returns the index of the first run that ends at `call` or later, or `end` if there is none. */
uint64_t sequence_find(const struct sequence *sequence, uint64_t call);

/* Returns a run by its index, which is from `oldest` to before `end`. */
static inline struct run *sequence_run(const struct sequence *sequence, uint64_t index)
{
    return &sequence->runs[index & (sequence->capacity - 1)];
}

/* Sets `*digests` to those of the next complete blocks, which are all equal, as a run for SCOPE_DIGESTS.
 * Skips blocks that have holes. Returns false if there is no such block yet. */
bool sequence_next_digests(struct sequence *sequence, struct run *digests);
