/* Checks the counts of a v form. */
#include "proto/local/pairs.h"

void pairs_visit(const struct signature *signature, uint32_t rank, uint32_t group_size,
                 const struct blocks *blocks, pair_visitor *visit, void *context)
{
    const struct role *roles = signature_info(signature)->sides;

    for (enum side side = INPUT; side < SIDES; side++) {
        const bool root_only = roles[side == INPUT ? OUTPUT : INPUT].who == WHO_ROOT;
        const uint32_t first = root_only ? (uint32_t)signature->root : 0,
                       end = root_only ? first + 1 : group_size;

        for (uint32_t other = first; other < end && blocks[side].total; other++) {
            const struct pair_count pair = {side == INPUT ? rank : other, side == INPUT ? other : rank, side,
                                            blocks_at(&blocks[side], roles[side].per_rank ? other : 0).count};
            if (pair.count)
                visit(context, &pair);
        }
    }
}

/* The finaliser of SplitMix64, in which every bit of the input reaches every bit of the output. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

uint64_t pair_hash(const struct pair_count *pair, uint64_t salt)
{
    const uint64_t hash = mix(mix(salt ^ ((uint64_t)pair->sender << 32 | pair->receiver)) + pair->count);
    return pair->side == INPUT ? hash : -hash;
}

struct sum {
    uint64_t salt, total;
};

static void add(void *context, const struct pair_count *pair)
{
    struct sum *sum = context;
    sum->total += pair_hash(pair, sum->salt);
}

uint64_t pairs_checksum(const struct signature *signature, uint32_t rank, uint32_t group_size,
                        const struct blocks *blocks, uint64_t salt)
{
    struct sum sum = {salt, 0};
    pairs_visit(signature, rank, group_size, blocks, add, &sum);
    return sum.total;
}
