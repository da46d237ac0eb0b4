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
    return collect_to(members, fragment, place_of(segment, fragment));
}

/* If no member reads the cells, they are only scratch space, and reusing one is better for the cache. */
static uint8_t *result_cell(const struct members *members, uint64_t fragment)
{
    return local_result_cell(&members->call, members->has_window_readers ? fragment : 0);
}

static void write_outputs(struct members *members, uint64_t fragment, const void *result)
{
    const struct local_call *call = &members->call;
    const size_t bytes = local_fragment(call, fragment).count * call->reduction.in_size;

    members_begin_writing(members);
    for (uint32_t i = 0; i < members->receiver_count; i++) {
        uint8_t *output = members->each[members->receivers[i]].sides[OUTPUT].buffer;
        if (output)
            local_copy_out(call, output + local_offset(call, fragment), result, bytes);
        else if (result != result_cell(members, fragment))
            memcpy(result_cell(members, fragment), result, bytes);
    }
    members_end_writing(members, fragment);
}

static bool deliver(struct members *members, const struct segment *segment, uint64_t fragment)
{
    const void *total = place_of(segment, fragment);
    if (!members_outputs_ready(members, fragment))
        return false;

    if (members->finish.kernel) {
        uint8_t *cell = result_cell(members, fragment);
        reduce(&members->finish, cell, &total, 1, local_fragment(&members->call, fragment).count);
        total = cell;
    }
    write_outputs(members, fragment, total);
    return true;
}

bool layout_serve_vector(struct members *members, uint64_t fragment)
{
    uint8_t *cell = result_cell(members, fragment);
    /* If the previous daemon crashed while writing this fragment, the result is still in the cell. */
    const bool collected = members->read > fragment;
    if (!collected && (!members_outputs_ready(members, fragment) || !collect_to(members, fragment, cell)))
        return false;
    write_outputs(members, fragment, cell);
    return true;
}

const struct layout_ops vector_ops = {measure, collect, deliver};
