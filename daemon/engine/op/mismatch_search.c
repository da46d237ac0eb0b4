/* Finds a sender and a receiver that disagree on a block. */
#include "daemon/engine/op/mismatch_search.h"

#include "daemon/engine/local/posts.h"
#include "proto/local/pairs.h"

struct mismatch_search mismatch_search_open(uint32_t group_size)
{
    struct mismatch_search mismatch_search = {0, 1};
    while (mismatch_search.width * BUCKETS < (uint64_t)group_size * group_size)
        mismatch_search.width *= BUCKETS;
    return mismatch_search;
}

struct fill_context {
    const struct mismatch_search *mismatch_search;
    uint64_t group_size, salt;
    struct bucket *buckets;
};

static void add_to_bucket(void *context, const struct claim *claim)
{
    const struct fill_context *fill_context = context;
    const uint64_t pair = claim->sender * fill_context->group_size + claim->receiver;
    const uint64_t bucket =
        (pair - fill_context->mismatch_search->first) / fill_context->mismatch_search->width;

    if (pair >= fill_context->mismatch_search->first && bucket < BUCKETS) {
        fill_context->buckets[bucket].checksum += claim_hash(claim, fill_context->salt);
        fill_context->buckets[bucket].counts[claim->side] += claim->count;
    }
}

void mismatch_search_fill(const struct mismatch_search *mismatch_search, const struct members *members,
                          uint64_t salt, struct bucket buckets[BUCKETS])
{
    const struct group_shm *shm = members->shm;
    struct fill_context fill_context = {mismatch_search, shm->facts.size, salt, buckets};

    memset(buckets, 0, BUCKETS * sizeof(*buckets));
    for (uint32_t member = 0; member < shm->facts.members; member++) {
        struct blocks blocks[SIDES];
        posts_blocks(members, member, blocks);
        pairs_visit(&members->call.signature, shm->members[member].rank, shm->facts.size, blocks,
                    add_to_bucket, &fill_context);
    }
}

static struct sig_sample sig_sample_of(const struct members *members, const Pb__Formation *formation,
                                       uint32_t rank, uint64_t count)
{
    struct sig_sample sig_sample = {members->call.signature, rank, 0, members->rank_map.node_of[rank], 1};
    const Pb__GroupNode *group_node = formation->group_nodes[sig_sample.node];

    sig_sample.signature.count = count;
    for (size_t i = 0; i < group_node->n_ranks; i++)
        if (group_node->ranks[i] == rank)
            sig_sample.pid = group_node->pids[i];
    return sig_sample;
}

bool mismatch_search_narrow(struct mismatch_search *mismatch_search, const struct members *members,
                            const Pb__Formation *formation, const struct bucket buckets[BUCKETS],
                            struct sig_check *sig_check)
{
    uint32_t wrong = 0;
    while (wrong + 1 < BUCKETS && !buckets[wrong].checksum)
        wrong++;

    mismatch_search->first += wrong * mismatch_search->width;
    mismatch_search->width /= BUCKETS;
    if (mismatch_search->width)
        return false;

    const uint32_t size = formation->size;
    sig_check->odd =
        sig_sample_of(members, formation, mismatch_search->first / size % size, buckets[wrong].counts[INPUT]);
    sig_check->common =
        sig_sample_of(members, formation, mismatch_search->first % size, buckets[wrong].counts[OUTPUT]);
    sig_check->odd.signature.fault = FAULT_PAIR;
    return true;
}
