/* The layout for alltoall. All data from one node to another forms one block, ordered by sending rank. */
#include "daemon/engine/local/layout_ops.h"

static size_t block_bytes(const struct members *members, const struct segment *segment, enum side side,
                          uint32_t node)
{
    const struct rank_map *rank_map = &members->rank_map;
    size_t bytes = 0;

    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++) {
            const struct block_view view = member_view_for(members, member, side, rank_map->ranks[at]);
            bytes += view_length(&view, segment->first, segment->fragments);
        }
    }
    return bytes;
}

/* Returns true if the member copies this block itself, from its input to its output. */
static bool is_kept(const struct members *members, uint32_t member, uint32_t rank)
{
    const struct member_side *sides = members->each[member].sides;
    return members->shm->members[member].rank == rank && sides[INPUT].on_shm && sides[INPUT].views[0].cells &&
           sides[OUTPUT].on_shm;
}

static void measure(const struct members *members, struct segment *segment)
{
    const struct rank_map *rank_map = &members->rank_map;

    segment->bounds[0] = segment->result_bounds[0] = 0;
    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        segment->bounds[node + 1] = segment->bounds[node] + block_bytes(members, segment, INPUT, node);
        segment->result_bounds[node + 1] =
            segment->result_bounds[node] +
            (node == rank_map->self ? 0 : block_bytes(members, segment, OUTPUT, node));
    }
    segment->bytes[BUFFER_DATA] = segment->bounds[rank_map->nodes];
    segment->bytes[BUFFER_RESULT] = segment->result_bounds[rank_map->nodes];
}

static void map(struct members *members, struct segment *segment)
{
    const struct rank_map *rank_map = &members->rank_map;
    const uint32_t count = members->shm->header.members;
    uint8_t *input = segment->buffers[BUFFER_DATA], *output = segment->buffers[BUFFER_RESULT];

    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        const size_t least = node == rank_map->self ? MAPPED_BYTES_MIN : MAPPED_SENT_BYTES_MIN;
        for (uint32_t member = 0; member < count; member++) {
            for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++) {
                const struct block_view view = member_view_for(members, member, INPUT, rank_map->ranks[at]);
                layout_map(members, segment, member, INPUT, &view, least, &input);
            }
        }
        for (uint32_t at = rank_map->starts[node]; node != rank_map->self && at < rank_map->starts[node + 1];
             at++) {
            for (uint32_t member = 0; member < count; member++) {
                const struct block_view view = member_view_for(members, member, OUTPUT, rank_map->ranks[at]);
                layout_map(members, segment, member, OUTPUT, &view, MAPPED_BYTES_MIN, &output);
            }
        }
    }
}

static bool collect(struct members *members, const struct segment *segment, uint64_t fragment)
{
    const struct rank_map *rank_map = &members->rank_map;
    uint8_t *next = segment->buffers[BUFFER_DATA];
    if (!members_inputs_ready(members, fragment))
        return false;

    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        for (uint32_t member = 0; member < members->shm->header.members; member++) {
            for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++) {
                const struct block_view view = member_view_for(members, member, INPUT, rank_map->ranks[at]);
                uint8_t *piece = segment_next_block(segment, fragment, &view, 1, &next);
                if (!is_kept(members, member, rank_map->ranks[at]))
                    layout_copy_in(segment, &view, fragment, piece);
            }
        }
    }
    return members_end_reading(members, fragment);
}

static void deliver_from(const struct members *members, const struct segment *segment, uint64_t fragment,
                         uint32_t sender, uint8_t **next)
{
    for (uint32_t member = 0, receiver = 0; member < members->shm->header.members; member++) {
        const struct block_view view = member_view_for(members, member, OUTPUT, sender);
        uint8_t *piece = segment_next_block(segment, fragment, &view, 1, next);
        if (receiver < members->receiver_count && members->receivers[receiver] == member) {
            receiver++;
            if (!is_kept(members, member, sender))
                layout_copy_out(members, segment, &view, fragment, piece);
        }
    }
}

static bool deliver(struct members *members, const struct segment *segment, uint64_t fragment)
{
    const struct rank_map *rank_map = &members->rank_map;
    if (!members_outputs_ready(members, fragment))
        return false;

    members_begin_writing(members);
    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        uint8_t *next = node == rank_map->self
                            ? segment->buffers[BUFFER_DATA] + segment->bounds[node]
                            : segment->buffers[BUFFER_RESULT] + segment->result_bounds[node];
        for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++)
            deliver_from(members, segment, fragment, rank_map->ranks[at], &next);
    }
    members_end_writing(members, fragment);
    return true;
}

static struct contribution contribution(const struct members *members, const struct segment *segment)
{
    const size_t *own = segment->bounds + members->rank_map.self;
    return (struct contribution){{0, segment->bytes[BUFFER_DATA]}, {own[0], own[1]}};
}

const struct layout_ops alltoall_ops = {measure, map, collect, deliver, contribution};
