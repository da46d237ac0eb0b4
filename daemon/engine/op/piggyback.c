/* Packs a small call's data into its agreement, and unpacks the result. */
#include "daemon/engine/op/piggyback.h"

size_t piggyback_measure(const struct members *members, struct segment *segment)
{
    const struct local_call *call = &members->call;

    segment->first = 0;
    segment->fragments = 1;
    layout_ops_of(members)->measure(members, segment);
    if (signature_info(&call->signature)->family == FAMILY_ALLTOALL)
        return call->bytes * members->shm->header.size;
    return segment->bytes[BUFFER_DATA];
}

void piggyback_prepare(const struct members *members, struct exchange *exchange)
{
    const struct local_call *call = &members->call;
    const struct role *output = &signature_info(&call->signature)->sides[OUTPUT];

    if (output->who == WHO_ROOT)
        exchange->result_node = members->rank_map.node_of[call->signature.root];
    if (!output->per_rank)
        exchange->merging = members->combine.kernel ? members->combine : call->reduction;
}

bool piggyback_pack(struct members *members, struct segment *segment, struct exchange *exchange)
{
    const struct local_call *call = &members->call;
    const struct collective_info *info = signature_info(&call->signature);
    const uint32_t self = members->rank_map.self;
    uint8_t *payload = msg_payload(exchange->msg);
    size_t bytes = call->source_count ? segment->bytes[BUFFER_DATA] : 0;

    segment->buffers[BUFFER_DATA] = payload;
    if (!layout_ops_of(members)->collect(members, segment, 0))
        return false;

    if (info->family == FAMILY_GATHER && info->sides[OUTPUT].per_rank) {
        bytes = segment->bounds[self + 1] - segment->bounds[self];
        memmove(payload, payload + segment->bounds[self], bytes);
    }
    exchange->msg->bytes = (uint32_t)bytes;
    return true;
}

/* Locates this node's blocks in a piggybacked alltoall. The payload is every node's BUFFER_DATA in turn.
 * Within each, the block for this node follows the blocks for the earlier nodes. */
static void find_own_blocks(const struct members *members, struct segment *segment)
{
    const struct rank_map *rank_map = &members->rank_map;
    const size_t block = signature_bytes(&members->call.signature), size = members->shm->header.size;

    for (uint32_t node = 0; node < rank_map->nodes; node++)
        segment->result_bounds[node] =
            (rank_map->starts[node] * size +
             (size_t)rank_map_members(rank_map, node) * rank_map->starts[rank_map->self]) *
            block;
    segment->bounds[rank_map->self] = segment->result_bounds[rank_map->self];
}

void piggyback_unpack(struct members *members, struct segment *segment, const struct exchange *exchange)
{
    uint8_t *payload = msg_payload(exchange->msg);

    /* A payload that a faulty peer cut short must not expose what the daemon's heap held before. */
    memset(payload + exchange->msg->bytes, 0, exchange->capacity - exchange->msg->bytes);
    segment->buffers[BUFFER_DATA] = segment->buffers[BUFFER_RESULT] = payload;
    if (signature_info(&members->call.signature)->family == FAMILY_ALLTOALL)
        find_own_blocks(members, segment);
    layout_ops_of(members)->deliver(members, segment, 0);
}
