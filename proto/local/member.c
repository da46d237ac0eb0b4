/* A member's work in a call. member.h describes the stages. */
#include "proto/local/member.h"

#include "proto/local/member_blocks.h"

void member_copy_in_first(const struct group_shm *shm, uint32_t member, uint64_t number, size_t bytes,
                          const void *input)
{
    if (bytes <= INLINE_BYTES)
        memcpy(shm_slot(shm, member, number)->payload, input, bytes);
    else if (shm->facts.members > 1 || !shm_is_node_local(shm))
        memcpy(shm_member_area(shm, member)->first[number % 2].bytes, input, MIN(bytes, CELL_BYTES));
}

static void set_mark(struct member_part *part, enum mark mark, uint64_t fragments)
{
    part->marks[mark] = fragments;
    if (member_publishes_marks(part))
        store_release(&shm_member_area(part->call.shm, part->member)->progress.marks[mark], fragments);
}

static void init_marks(struct member_part *part, uint64_t given)
{
    const struct local_call *call = &part->call;

    if (member_publishes_marks(part))
        progress_begin(&shm_member_area(call->shm, part->member)->progress, call->number, call->fragments);
    set_mark(part, MARK_GIVEN, given);
    set_mark(part, MARK_SUMMED, part->reduce_mode == REDUCE_SLICED ? 0 : call->fragments);
    set_mark(part, MARK_TAKEN, part->output ? 0 : call->fragments);
}

static bool try_cut(struct member_part *part)
{
    if (!member_blocks_cut(part))
        return false;
    part->uncut = false;
    init_marks(part, member_blocks_streams(part) ? 0 : part->call.fragments);
    return true;
}

void member_begin(struct member_part *part, enum reduce_mode reduce_mode, const void *input, void *output,
                  const struct blocks *blocks)
{
    const struct local_call *call = &part->call;
    const bool alone = reduce_mode == REDUCE_REPLICATED && call->shm->facts.members == 1;

    part->reduce_mode = reduce_mode;
    part->input = input;
    part->output = output;
    part->blocks = blocks;
    part->uncut = !local_is_vector(call);
    if (part->uncut)
        return;

    part->input = call->inputs[part->member] = local_is_inline(call) ? NULL : input;
    init_marks(part, part->input && !alone ? 1 : call->fragments);
}

static bool daemon_is_past(const struct local_call *call, enum mark mark, uint64_t fragment)
{
    return progress_read(&call->shm->shared->progress, call->number, mark) > fragment;
}

static bool input_was_read(const struct member_part *part, uint64_t fragment)
{
    if (part->reduce_mode == REDUCE_BY_DAEMON)
        return daemon_is_past(&part->call, MARK_SUMMED, fragment);
    if (part->reduce_mode == REDUCE_SLICED)
        return local_slices_are_summed(&part->call, fragment);
    return local_all_past(&part->call, MARK_TAKEN, fragment);
}

static bool copy_in(struct member_part *part, uint64_t fragment)
{
    const struct local_call *call = &part->call;
    /* Wait until the cell is free. A vector's first fragment has a separate cell. */
    if (fragment >= (uint64_t)CELLS + local_is_vector(call) && !input_was_read(part, fragment - CELLS))
        return false;

    if (local_is_vector(call))
        memcpy(local_input_cell(call, part->member, fragment), part->input + local_offset(call, fragment),
               local_fragment(call, fragment).count * call->reduction.in_size);
    else
        member_blocks_copy_in(part, fragment);
    return true;
}

static bool sum_was_read(const struct local_call *call, uint64_t fragment)
{
    if (call->shm->facts.nodes > 1)
        return daemon_is_past(call, MARK_SUMMED, fragment);
    return local_all_past(call, MARK_TAKEN, fragment);
}

static bool reduce_slice(struct member_part *part, uint64_t fragment)
{
    const struct local_call *call = &part->call;
    const struct range slice = local_slice(call, fragment, part->member);
    if (!slice.count)
        return true;
    if (!local_has_inputs(call, fragment) || (fragment >= CELLS && !sum_was_read(call, fragment - CELLS)))
        return false;

    local_combine(call, fragment, slice,
                  shm_member_area(call->shm, part->member)->sums[fragment % CELLS].bytes);
    return true;
}

/* The daemon signals the last fragment only through the outcome, which saves transferring a cache line. */
static bool result_is_ready(const struct local_call *call, uint64_t fragment)
{
    const struct outcome *outcome = shm_outcome(call->shm, call->number);
    if (load_acquire(&outcome->call) == call->number)
        return outcome->agreed;
    return fragment + 1 < call->fragments && daemon_is_past(call, MARK_GIVEN, fragment);
}

static bool copy_out_vector(const struct member_part *part, uint64_t fragment)
{
    const struct local_call *call = &part->call;
    const struct range range = local_fragment(call, fragment);
    uint8_t *out = part->output + local_offset(call, fragment);

    if (part->reduce_mode == REDUCE_REPLICATED) {
        if (!local_has_inputs(call, fragment))
            return false;
        local_combine_out(call, fragment, out);
    } else if (part->reduce_mode == REDUCE_SLICED && call->shm->facts.nodes == 1) {
        if (!local_slices_are_summed(call, fragment))
            return false;
        local_join_slices(call, fragment, out, local_copy_out);
    } else {
        if (!result_is_ready(call, fragment))
            return false;
        local_copy_out(call, out, local_result_cell(call, fragment), range.count * call->reduction.in_size);
    }
    return true;
}

static bool copy_out(struct member_part *part, uint64_t fragment)
{
    /* In an in-place call the output overwrites the input, so the input must be copied first. */
    if (fragment >= part->marks[MARK_GIVEN])
        return false;
    if (local_is_vector(&part->call))
        return copy_out_vector(part, fragment);
    return (part->reduce_mode == REDUCE_REPLICATED || result_is_ready(&part->call, fragment)) &&
           member_blocks_copy_out(part, fragment);
}

static inline void try_stage(struct member_part *part, enum mark mark,
                             bool (*stage)(struct member_part *, uint64_t))
{
    const uint64_t fragment = part->marks[mark];
    if (fragment == part->call.fragments || !stage(part, fragment))
        return;
    set_mark(part, mark, fragment + 1);
    part->moved |= 1U << mark;
}

bool member_step(struct member_part *part)
{
    part->moved = 0;
    if (part->uncut)
        return try_cut(part);

    try_stage(part, MARK_GIVEN, copy_in);
    try_stage(part, MARK_SUMMED, reduce_slice);
    try_stage(part, MARK_TAKEN, copy_out);
    return part->moved;
}

static bool has_moved(const struct member_part *part, enum mark mark)
{
    return part->moved >> mark & 1;
}

/* A member with no output starts with MARK_TAKEN at its end. Members that copy input may be waiting for
 * that. */
bool member_unblocks_others(const struct member_part *part)
{
    const struct local_call *call = &part->call;
    if (part->reduce_mode == REDUCE_BY_DAEMON)
        return false;
    if (part->reduce_mode == REDUCE_REPLICATED && !part->output)
        return true;

    const uint64_t summed = part->marks[MARK_SUMMED] - 1;
    return (has_moved(part, MARK_GIVEN) &&
            (!local_is_vector(call) || local_has_inputs(call, part->marks[MARK_GIVEN] - 1))) ||
           (has_moved(part, MARK_SUMMED) && local_owns_slice(call, summed, part->member) &&
            local_slices_are_summed(call, summed)) ||
           (has_moved(part, MARK_TAKEN) && local_all_past(call, MARK_TAKEN, part->marks[MARK_TAKEN] - 1));
}

bool member_is_done(const struct member_part *part)
{
    const uint64_t fragments = part->call.fragments;
    return !part->uncut && part->marks[MARK_GIVEN] == fragments && part->marks[MARK_SUMMED] == fragments &&
           part->marks[MARK_TAKEN] == fragments;
}
