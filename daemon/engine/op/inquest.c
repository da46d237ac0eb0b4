/* Finds a sender and a receiver that disagree on a block. */
#include "daemon/engine/op/inquest.h"

#include "daemon/engine/local/posts.h"
#include "proto/local/pairs.h"

struct inquest inquest_open(uint32_t group_size)
{
    struct inquest inquest = {0, 1};
    while (inquest.width * BUCKETS < (uint64_t)group_size * group_size)
        inquest.width *= BUCKETS;
    return inquest;
}

struct dealing {
    const struct inquest *inquest;
    uint64_t group_size, salt;
    struct bucket *buckets;
};

static void deal(void *context, const struct claim *claim)
{
    const struct dealing *dealing = context;
    const uint64_t pair = claim->sender * dealing->group_size + claim->receiver;
    const uint64_t bucket = (pair - dealing->inquest->first) / dealing->inquest->width;

    if (pair >= dealing->inquest->first && bucket < BUCKETS) {
        dealing->buckets[bucket].checksum += claim_hash(claim, dealing->salt);
        dealing->buckets[bucket].counts[claim->side] += claim->count;
    }
}

void inquest_fill(const struct inquest *inquest, const struct members *members, uint64_t salt,
                  struct bucket buckets[BUCKETS])
{
    const struct board *board = members->board;
    struct dealing dealing = {inquest, board->facts.size, salt, buckets};

    memset(buckets, 0, BUCKETS * sizeof(*buckets));
    for (uint32_t member = 0; member < board->facts.members; member++) {
        struct blocks blocks[SIDES];
        posts_blocks(members, member, blocks);
        pairs_visit(&members->call.signature, board->members[member].rank, board->facts.size, blocks, deal,
                    &dealing);
    }
}

static struct witness witness_of(const struct members *members, const Pb__Formation *formation, uint32_t rank,
                                 uint64_t count)
{
    struct witness witness = {members->call.signature, rank, 0, members->roster.node_of[rank], 1};
    const Pb__Party *party = formation->parties[witness.node];

    witness.signature.count = count;
    for (size_t i = 0; i < party->n_ranks; i++)
        if (party->ranks[i] == rank)
            witness.pid = party->pids[i];
    return witness;
}

bool inquest_narrow(struct inquest *inquest, const struct members *members, const Pb__Formation *formation,
                    const struct bucket buckets[BUCKETS], struct verdict *verdict)
{
    uint32_t wrong = 0;
    while (wrong + 1 < BUCKETS && !buckets[wrong].checksum)
        wrong++;

    inquest->first += wrong * inquest->width;
    inquest->width /= BUCKETS;
    if (inquest->width)
        return false;

    const uint32_t size = formation->size;
    verdict->odd = witness_of(members, formation, inquest->first / size % size, buckets[wrong].counts[INPUT]);
    verdict->common = witness_of(members, formation, inquest->first % size, buckets[wrong].counts[OUTPUT]);
    verdict->odd.signature.fault = FAULT_PAIR;
    return true;
}
