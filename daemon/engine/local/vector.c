/* The layout for bcast, reduce and allreduce: the node contributes one vector, and its members get one
 * result. */
#include "daemon/engine/local/layout_ops.h"

static void measure(const struct members *members, struct segment *segment)
{
    const struct local_call *call = &members->call;
    segment->count =
        MIN(segment->fragments * call->stride, call->signature.count - segment->first * call->stride);
    segment->bytes[BUFFER_DATA] = segment->count * call->reduction.out_size;
    segment->bytes[BUFFER_RESULT] = 0;
}

/* Returns a member's input or output as a block whose pieces are the fragments. */
static struct block_view view_of(const struct members *members, uint32_t member, enum side side)
{
    const struct local_call *call = &members->call;
    struct block_view view = {members->each[member].sides[side].buffer, call->bytes,
                              call->stride * call->reduction.in_size, 0, 0};
    if (view.start)
        return view;

    view.start = side == INPUT ? local_input_cell(call, member, 0) : local_result_cell(call, 0);
    view.cells = (uint32_t)local_cells(call);
    return view;
}

static void map_side(struct members *members, struct segment *segment, uint32_t member, enum side side)
{
    const struct block_view view = view_of(members, member, side);
    layout_map(members, segment, member, side, &view, MAPPED_BYTES_MIN,
               &(uint8_t *){segment->buffers[BUFFER_DATA]});
}

static void map(struct members *members, struct segment *segment)
{
    const uint32_t receiver = layout_sole_receiver(members);

    if (members->call.source_count == 1)
        map_side(members, segment, members->call.first_source, INPUT);
    if (receiver != UINT32_MAX)
        map_side(members, segment, receiver, OUTPUT);
}

/* With `out` NULL, only checks that the inputs have arrived. */
static bool collect_to(struct members *members, uint64_t fragment, void *out)
{
    const struct local_call *call = &members->call;

    if (members->reduce_mode == REDUCE_SLICED) {
        if (!local_slices_are_reduced(call, fragment))
            return false;
        local_join_slices(call, fragment, out, local_copy_hot);
    } else if (call->source_count) {
        if (!local_has_inputs(call, fragment))
            return false;
        if (out)
            local_combine(call, fragment, local_fragment(call, fragment), out);
    }
    return members_end_reading(members, fragment);
}

static uint8_t *place_of(const struct segment *segment, uint64_t fragment)
{
    return segment->buffers[BUFFER_DATA] + (fragment - segment->first) * CELL_BYTES;
}

static bool collect(struct members *members, const struct segment *segment, uint64_t fragment)
{
    uint8_t *piece = place_of(segment, fragment);
    const bool mapped = members->call.source_count == 1 && segment_is_mapped(segment, piece);
    return collect_to(members, fragment, mapped ? NULL : piece);
}

/* If no member reads the cells, they are only scratch space, and reusing one is better for the cache. */
static uint8_t *result_cell(const struct members *members, uint64_t fragment)
{
    return local_result_cell(&members->call, members->has_window_readers ? fragment : 0);
}

static void write_outputs(struct members *members, const struct segment *segment, uint64_t fragment,
                          uint8_t *result)
{
    members_begin_writing(members);
    for (uint32_t i = 0; i < members->receiver_count; i++) {
        struct block_view to = view_of(members, members->receivers[i], OUTPUT);
        /* A 16-bit AVG has fragments of half a cell, each at the start of its own. */
        if (to.cells)
            to = (struct block_view){result_cell(members, fragment), view_length(&to, fragment, 1), to.width,
                                     to.cells, 0};
        layout_copy_out(members, segment, &to, to.cells ? 0 : fragment, result);
    }
    members_end_writing(members, fragment);
}

static bool deliver(struct members *members, const struct segment *segment, uint64_t fragment)
{
    uint8_t *total = place_of(segment, fragment);
    if (!members_outputs_ready(members, fragment))
        return false;

    /* On a node with no output, the staging buffer may still hold another user's data. */
    if (members->finish.kernel && members->has_outputs) {
        uint8_t *cell = result_cell(members, fragment);
        reduce(&members->finish, cell, &(const void *){total}, 1,
               local_fragment(&members->call, fragment).count);
        total = cell;
    }
    write_outputs(members, segment, fragment, total);
    return true;
}

bool layout_serve_vector(struct members *members, uint64_t fragment)
{
    static const struct segment unmapped;
    uint8_t *cell = result_cell(members, fragment);
    /* If the previous daemon crashed while writing this fragment, the result is still in the cell. */
    const bool collected = members->read > fragment;
    if (!collected && (!members_outputs_ready(members, fragment) || !collect_to(members, fragment, cell)))
        return false;
    write_outputs(members, &unmapped, fragment, cell);
    return true;
}

const struct layout_ops vector_ops = {measure, map, collect, deliver, layout_whole_contribution};
