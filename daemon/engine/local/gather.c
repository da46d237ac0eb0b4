/* The layout for allgather, gather, scatter and reduce-scatter: one block per rank, in the rank map's
 * order. Several members' inputs to a block are reduced first. A block for several members is stored once. */
#include "daemon/engine/local/layout_ops.h"

static bool has_input_per_rank(const struct members *members)
{
    return signature_info(&members->call.signature)->sides[INPUT].per_rank;
}

static size_t widening(const struct members *members)
{
    return members->call.reduction.out_size / members->call.reduction.in_size;
}

/* Returns any member's input or output that has one block per rank, or NULL if this is not the root's
 * node. */
static const struct member_side *find_all_blocks(const struct members *members)
{
    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        const struct member_side *data =
            &members->each[member].sides[has_input_per_rank(members) ? INPUT : OUTPUT];
        if (data->blocks.number)
            return data;
    }
    return NULL;
}

/* Returns the length of one rank's block in the segment. Without `all`, other nodes' blocks have the same
 * size as this node's. In a v form they are unknown and unused, and count as empty. */
static size_t length_at(const struct members *members, const struct segment *segment,
                        const struct member_side *all, uint32_t node, uint32_t at)
{
    const struct rank_map *rank_map = &members->rank_map;
    const bool own = node == rank_map->self;
    if (!all && !own && signature_info(&members->call.signature)->varied)
        return 0;

    const struct block_view view = all ? side_view(all, rank_map->ranks[at])
                                       : *member_view(members, own ? at - rank_map->starts[node] : 0,
                                                      has_input_per_rank(members) ? OUTPUT : INPUT);
    return view_length(&view, segment->first, segment->fragments) * widening(members);
}

static void measure(const struct members *members, struct segment *segment)
{
    const struct rank_map *rank_map = &members->rank_map;
    const struct member_side *all = find_all_blocks(members);
    size_t end = segment->bounds[0] = 0;

    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++)
            end += length_at(members, segment, all, node, at);
        segment->bounds[node + 1] = end;
    }
    segment->bytes[BUFFER_DATA] = end;
    segment->bytes[BUFFER_RESULT] = 0;
}

static void map_all(struct members *members, struct segment *segment, uint32_t member, enum side side,
                    size_t least)
{
    uint8_t *at = segment->buffers[BUFFER_DATA];
    for (uint32_t i = 0; i < members->shm->header.size; i++) {
        const struct block_view view = member_view_for(members, member, side, members->rank_map.ranks[i]);
        layout_map(members, segment, member, side, &view, least, &at);
    }
}

static void map_own(struct members *members, struct segment *segment, enum side side, size_t least)
{
    uint8_t *at = segment->buffers[BUFFER_DATA] + segment->bounds[members->rank_map.self];
    for (uint32_t member = 0; member < members->shm->header.members; member++)
        layout_map(members, segment, member, side, member_view(members, member, side), least, &at);
}

/* An allgather forwards what it has received, so its outputs count as sent too. */
static void map(struct members *members, struct segment *segment)
{
    const size_t least = members->rank_map.nodes > 1 ? MAPPED_SENT_BYTES_MIN : MAPPED_BYTES_MIN;

    if (has_input_per_rank(members)) {
        if (members->call.source_count == 1)
            map_all(members, segment, members->call.first_source, INPUT, least);
        map_own(members, segment, OUTPUT, MAPPED_BYTES_MIN);
    } else {
        const uint32_t receiver = layout_sole_receiver(members);
        map_own(members, segment, INPUT, least);
        if (receiver != UINT32_MAX)
            map_all(members, segment, receiver, OUTPUT, least);
    }
}

static void collect_all(const struct members *members, const struct segment *segment, uint64_t fragment)
{
    const struct local_call *call = &members->call;
    uint8_t *at = segment->buffers[BUFFER_DATA];

    for (uint32_t i = 0; i < members->shm->header.size && call->source_count; i++) {
        const uint32_t rank = members->rank_map.ranks[i];
        const struct block_view first = member_view_for(members, call->first_source, INPUT, rank);
        uint8_t *piece = segment_next_block(segment, fragment, &first, widening(members), &at);
        const size_t count = view_length(&first, fragment, 1) / call->reduction.in_size;

        for (uint32_t source = 0; source < call->source_count && count; source++) {
            const struct block_view view = member_view_for(members, call->first_source + source, INPUT, rank);
            call->sources[source] = view_at(&view, fragment);
        }
        if (count && !segment_is_mapped(segment, piece))
            reduce(&call->reduction, piece, call->sources, call->source_count, count);
    }
}

static void collect_own(const struct members *members, const struct segment *segment, uint64_t fragment)
{
    uint8_t *at = segment->buffers[BUFFER_DATA] + segment->bounds[members->rank_map.self];

    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        const struct block_view *view = member_view(members, member, INPUT);
        layout_copy_in(segment, view, fragment, segment_next_block(segment, fragment, view, 1, &at));
    }
}

static bool collect(struct members *members, const struct segment *segment, uint64_t fragment)
{
    if (!members_inputs_ready(members, fragment))
        return false;
    (has_input_per_rank(members) ? collect_all : collect_own)(members, segment, fragment);
    return members_end_reading(members, fragment);
}

static void deliver_all(const struct members *members, const struct segment *segment, uint64_t fragment)
{
    for (uint32_t receiver = 0; receiver < members->receiver_count; receiver++) {
        uint8_t *at = segment->buffers[BUFFER_DATA];
        for (uint32_t i = 0; i < members->shm->header.size; i++) {
            const struct block_view view =
                member_view_for(members, members->receivers[receiver], OUTPUT, members->rank_map.ranks[i]);
            layout_copy_out(members, segment, &view, fragment,
                            segment_next_block(segment, fragment, &view, 1, &at));
        }
    }
}

static void deliver_own(const struct members *members, const struct segment *segment, uint64_t fragment)
{
    uint8_t *at = segment->buffers[BUFFER_DATA] + segment->bounds[members->rank_map.self];

    for (uint32_t member = 0, receiver = 0; receiver < members->receiver_count; member++) {
        const struct block_view *view = member_view(members, member, OUTPUT);
        uint8_t *piece = segment_next_block(segment, fragment, view, widening(members), &at);
        if (members->receivers[receiver] != member)
            continue;

        receiver++;
        if (members->finish.kernel && view_length(view, fragment, 1))
            reduce(&members->finish, view_at(view, fragment), &(const void *){piece}, 1,
                   view_length(view, fragment, 1) / members->finish.out_size);
        else
            layout_copy_out(members, segment, view, fragment, piece);
    }
}

static bool deliver(struct members *members, const struct segment *segment, uint64_t fragment)
{
    if (!members_outputs_ready(members, fragment))
        return false;
    members_begin_writing(members);
    (has_input_per_rank(members) ? deliver_own : deliver_all)(members, segment, fragment);
    members_end_writing(members, fragment);
    return true;
}

static struct contribution contribution(const struct members *members, const struct segment *segment)
{
    const size_t *own = segment->bounds + members->rank_map.self;
    return has_input_per_rank(members) ? layout_whole_contribution(members, segment)
                                       : (struct contribution){.whole = {own[0], own[1]}};
}

const struct layout_ops gather_ops = {measure, map, collect, deliver, contribution};
