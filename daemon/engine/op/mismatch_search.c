/* Finds a sender and a receiver that disagree on a block. */
#include "daemon/engine/op/mismatch_search.h"

#include "daemon/engine/local/posts.h"
#include "proto/local/pairs.h"

struct mismatch_search mismatch_search_open(uint32_t group_size)
{
    struct mismatch_search search = {0, 1};
    while (search.width * BUCKETS < (uint64_t)group_size * group_size)
        search.width *= BUCKETS;
    return search;
}

struct fill_context {
    const struct mismatch_search *search;
    uint64_t group_size, salt;
    struct bucket *buckets;
};

static void add_to_bucket(void *context, const struct pair_count *pair)
{
    const struct fill_context *fill = context;
    const uint64_t index = pair->sender * fill->group_size + pair->receiver;
    const uint64_t bucket = (index - fill->search->first) / fill->search->width;

    if (index >= fill->search->first && bucket < BUCKETS) {
        fill->buckets[bucket].checksum += pair_hash(pair, fill->salt);
        fill->buckets[bucket].counts[pair->side] += pair->count;
    }
}

void mismatch_search_fill(const struct mismatch_search *search, const struct members *members, uint64_t salt,
                          struct bucket buckets[BUCKETS])
{
    const struct group_shm *shm = members->shm;
    struct fill_context fill = {search, shm->header.size, salt, buckets};

    memset(buckets, 0, BUCKETS * sizeof(*buckets));
    for (uint32_t member = 0; member < shm->header.members; member++) {
        struct blocks blocks[SIDES];
        posts_blocks(members, member, blocks);
        pairs_visit(&members->call.signature, shm->members[member].rank, shm->header.size, blocks,
                    add_to_bucket, &fill);
    }
}

static struct sig_sample sig_sample_of(const struct members *members, const Pb__Formation *formation,
                                       uint32_t rank, uint64_t count)
{
    struct sig_sample sample = {members->call.signature, rank, 0, members->rank_map.node_of[rank], 1};
    const Pb__GroupNode *group_node = formation->group_nodes[sample.node];

    sample.signature.count = count;
    for (size_t i = 0; i < group_node->n_ranks; i++)
        if (group_node->ranks[i] == rank)
            sample.pid = group_node->pids[i];
    return sample;
}

bool mismatch_search_narrow(struct mismatch_search *search, const struct members *members,
                            const Pb__Formation *formation, const struct bucket buckets[BUCKETS],
                            struct sig_check *sig_check)
{
    uint32_t wrong = 0;
    while (wrong + 1 < BUCKETS && !buckets[wrong].checksum)
        wrong++;

    search->first += wrong * search->width;
    search->width /= BUCKETS;
    if (search->width)
        return false;

    const uint32_t size = formation->size;
    sig_check->odd =
        sig_sample_of(members, formation, search->first / size % size, buckets[wrong].counts[INPUT]);
    sig_check->common =
        sig_sample_of(members, formation, search->first % size, buckets[wrong].counts[OUTPUT]);
    sig_check->odd.signature.fault = FAULT_PAIR;
    return true;
}
