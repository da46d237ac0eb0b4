/* The steps that all families' layouts share. */
#include "daemon/engine/local/layout_ops.h"

/* One member's input stands for the node's contribution if combining it gives the same bits as collecting it
 * first. */
static bool inputs_are_partials(const struct members *members)
{
    const struct local_call *call = &members->call;
    return !signature_info(&call->signature)->reduces ||
           (call->source_count == 1 && call->reduction.kernel == members->combine.kernel);
}

static bool may_map(const struct members *members, uint32_t member, enum side side,
                    const struct block_view *view)
{
    const struct member_side *data = &members->each[member].sides[side];

    if (side == INPUT ? !inputs_are_partials(members) : members->finish.kernel != NULL)
        return false;
    if (data->on_shm)
        return !view->cells || members->maps_windows;
    /* In place, an input with a block for each rank is overwritten by other ranks' blocks. */
    const bool overwritten =
        side == INPUT && members->in_place && signature_info(&members->call.signature)->sides[INPUT].per_rank;
    return data->region && members->maps_regions && !overwritten;
}

void layout_map(struct members *members, struct segment *segment, uint32_t member, enum side side,
                const struct block_view *view, size_t least, uint8_t **at)
{
    struct address_map *map = side == INPUT ? &segment->current : &segment->outputs;
    const size_t bytes = view_length(view, segment->first, segment->fragments);
    uint8_t *staged = *at;

    *at += bytes;
    if (bytes < least || !may_map(members, member, side, view))
        return;

    const uint64_t before_wrap =
        view->cells ? view->cells - segment->first % view->cells : segment->fragments;
    const size_t head = view_length(view, segment->first, MIN(before_wrap, segment->fragments));
    address_map_add(map, (struct mapped_range){staged, view_at(view, segment->first), head});
    address_map_add(map, (struct mapped_range){staged + head, view->start, bytes - head});
    members->holds_windows |= side == INPUT && view->cells;
}

uint32_t layout_sole_receiver(const struct members *members)
{
    uint32_t found = UINT32_MAX;

    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        const struct member_side *output = &members->each[member].sides[OUTPUT];
        if (!output->on_shm && !output->region)
            continue;
        if (found != UINT32_MAX && !(output->on_shm && members->each[found].sides[OUTPUT].on_shm))
            return UINT32_MAX;
        found = member;
    }
    return found;
}

/* A window is about to be read, so a copy to one is kept in the cache. */
void layout_copy_out(const struct members *members, const struct segment *segment,
                     const struct block_view *to, uint64_t fragment, uint8_t *piece)
{
    const size_t bytes = view_length(to, fragment, 1);

    for (size_t done = 0; done < bytes;) {
        const struct piece from = address_map_find(&segment->current, piece + done, bytes - done);
        uint8_t *out = view_at(to, fragment) + done;
        if (from.at != out)
            (to->cells ? local_copy_hot : local_copy_out)(&members->call, out, from.at, from.bytes);
        done += from.bytes;
    }
}

struct contribution layout_whole_contribution(const struct members *members, const struct segment *segment)
{
    return (struct contribution){.whole = {0, members->call.source_count ? segment->bytes[BUFFER_DATA] : 0}};
}
