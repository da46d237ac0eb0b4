/* A small call's data, into and out of the ballot that it rides in. Where the result has a block from each
 * rank, every node ends up with what all gave, joined in node order. */
#include "daemon/engine/op/riding.h"

bool riding_embark(struct members *members, struct segment *segment, struct agreement *agreement)
{
    const struct local_call *call = &members->call;
    const struct collective_info *info = signature_info(&call->signature);
    const uint32_t self = members->roster.self;
    struct ballot *ballot = agreement_ballot(agreement);

    segment->first = 0;
    segment->fragments = 1;
    segment->buffers[BUFFER_DATA] = ballot->payload;
    cargo_of(members)->measure(members, segment);
    if (!cargo_of(members)->collect(members, segment, 0))
        return false;

    if (info->sides[OUTPUT].who == WHO_ROOT)
        agreement->taker = members->roster.node_of[call->signature.root];
    ballot->bytes = call->source_count ? segment->bytes[BUFFER_DATA] : 0;
    if (!info->sides[OUTPUT].per_rank) {
        agreement->merging = members->combine.kernel ? members->combine : call->reduction;
    } else if (info->family == FAMILY_RANKS) {
        ballot->bytes = segment->bounds[self + 1] - segment->bounds[self];
        memmove(ballot->payload, ballot->payload + segment->bounds[self], ballot->bytes);
    }
    return true;
}

/* Each node's part of the payload is its BUFFER_DATA, in which this node's block comes after those of the
 * ranks before its own. */
static void find_own_blocks(const struct members *members, struct segment *segment)
{
    const struct roster *roster = &members->roster;
    const size_t block = signature_bytes(&members->call.signature), size = members->board->facts.size;

    for (uint32_t node = 0; node < roster->nodes; node++)
        segment->result_bounds[node] = (roster->starts[node] * size +
                                        (size_t)roster_members(roster, node) * roster->starts[roster->self]) *
                                       block;
    segment->bounds[roster->self] = segment->result_bounds[roster->self];
}

void riding_disembark(struct members *members, struct segment *segment, struct ballot *ballot)
{
    segment->buffers[BUFFER_DATA] = segment->buffers[BUFFER_RESULT] = ballot->payload;
    if (signature_info(&members->call.signature)->family == FAMILY_PAIRS)
        find_own_blocks(members, segment);
    cargo_of(members)->deliver(members, segment, 0);
}
