/* A member's work in a call. member.h describes the stages. */
#include "proto/local/member.h"

#include "proto/local/member_blocks.h"

void member_copy_in_first(const struct group_shm *shm, uint32_t member, uint64_t number, size_t bytes,
                          const void *input)
{
    if (bytes <= INLINE_BYTES)
        memcpy(shm_slot(shm, member, number)->payload, input, bytes);
    else if (!local_uses_first_cell(&shm->header, bytes))
        memcpy(shm_window(shm, member, INPUT), input, CELL_BYTES);
    else if (shm->header.members > 1 || !shm_is_node_local(&shm->header) || bytes > CELL_BYTES)
        memcpy(shm_first_cell(shm, member, number, bytes), input, MIN(bytes, CELL_BYTES));
}

static void set_mark(struct member_work *work, enum mark mark, uint64_t fragments)
{
    work->marks[mark] = fragments;
    if (member_publishes_marks(work))
        store_release(&shm_member_area(work->call.shm, work->member)->progress.marks[mark], fragments);
}

static void init_marks(struct member_work *work, uint64_t written)
{
    const struct local_call *call = &work->call;
    const uint64_t first = work->delegation ? work->delegation->done : 0;

    if (member_publishes_marks(work))
        progress_begin(&shm_member_area(call->shm, work->member)->progress, call->number, call->fragments);
    set_mark(work, MARK_WRITTEN, MAX(written, first));
    set_mark(work, MARK_REDUCED, work->reduce_mode == REDUCE_SLICED ? first : call->fragments);
    set_mark(work, MARK_COPIED_OUT, work->output ? first : call->fragments);
    /* Members may be waiting for a stage that this one skips. */
    if (work->inputs_in_place || work->delegation)
        shm_wake(call->shm);
}

static bool try_count_fragments(struct member_work *work)
{
    if (!member_blocks_cut(work))
        return false;
    work->fragments_unknown = false;
    init_marks(work, member_blocks_streams(work) ? 0 : work->call.fragments);
    return true;
}

void member_begin(struct member_work *work, enum reduce_mode reduce_mode, const void *input, void *output,
                  const struct blocks *blocks)
{
    const struct local_call *call = &work->call;
    const bool alone = reduce_mode == REDUCE_REPLICATED && call->shm->header.members == 1;

    work->reduce_mode = reduce_mode;
    work->input = input;
    work->output = output;
    work->blocks = blocks;
    work->rewinds = 0;
    work->fragments_unknown = !local_is_vector(call);
    if (work->fragments_unknown)
        return;

    /* The member reads an input that is a ring from its window, as the others do. */
    const bool is_ring = work->rings[INPUT].bytes;
    work->input = local_is_inline(call) ? NULL : input;
    call->inputs[work->member] = is_ring ? NULL : work->input;
    init_marks(work, work->input && (is_ring || !alone) && !work->is_read_in_place ? 1 : call->fragments);
}

/* Returns where a fragment of a vector is in the member's own buffer. */
static size_t own_offset(const struct member_work *work, enum side side, uint64_t fragment)
{
    const size_t offset = local_offset(&work->call, fragment);
    return work->rings[side].bytes ? offset % work->rings[side].bytes : offset;
}

static bool daemon_is_past(const struct local_call *call, enum mark mark, uint64_t fragment)
{
    return progress_read(&call->shm->shared->progress, call->number, mark) > fragment;
}

static bool input_was_read(const struct member_work *work, uint64_t fragment)
{
    if (work->reduce_mode == REDUCE_BY_DAEMON)
        return daemon_is_past(&work->call, MARK_REDUCED, fragment);
    if (work->reduce_mode == REDUCE_SLICED)
        return local_slices_are_reduced(&work->call, fragment);
    return local_all_past(&work->call, MARK_COPIED_OUT, fragment);
}

static bool copy_in(struct member_work *work, uint64_t fragment)
{
    const struct local_call *call = &work->call;
    const uint64_t cells = local_cells(call);
    const bool has_own_cell = local_is_vector(call) && local_uses_first_cell(&call->shm->header, call->bytes);
    if (fragment >= cells + has_own_cell && !input_was_read(work, fragment - cells))
        return false;

    if (local_is_vector(call))
        memcpy(local_input_cell(call, work->member, fragment),
               work->input + own_offset(work, INPUT, fragment),
               local_fragment(call, fragment).count * call->reduction.in_size);
    else
        member_blocks_copy_in(work, fragment);
    return true;
}

/* A member that has withdrawn may already be reusing its input. As in a seqlock, the check follows the read.
 * The call then waits for the group's failure. */
static bool inputs_were_intact(const struct member_work *work)
{
    const struct group_shm *shm = work->call.shm;

    atomic_thread_fence(memory_order_acquire);
    for (uint32_t member = 0; work->inputs_in_place && member < shm->header.members; member++)
        if (shm_has_withdrawn(shm, member) && shm_slot(shm, member, work->call.number)->read_in_place &&
            load_acquire(&shm_member_area(shm, member)->retired) < work->call.number)
            return false;
    return true;
}

static bool sum_was_read(const struct local_call *call, uint64_t fragment)
{
    if (call->shm->header.nodes > 1)
        return daemon_is_past(call, MARK_REDUCED, fragment);
    return local_all_past(call, MARK_COPIED_OUT, fragment);
}

static bool reduce_slice(struct member_work *work, uint64_t fragment)
{
    const struct local_call *call = &work->call;
    const struct range slice = local_slice(call, fragment, work->member);
    if (!slice.count)
        return true;
    if (!local_has_inputs(call, fragment) ||
        (fragment >= SUM_CELLS && !sum_was_read(call, fragment - SUM_CELLS)))
        return false;

    local_combine(call, fragment, slice,
                  shm_member_area(call->shm, work->member)->sums[fragment % SUM_CELLS].bytes);
    return true;
}

/* The daemon signals the last fragment only through the completion, which saves transferring a cache line. */
static bool result_is_ready(const struct local_call *call, uint64_t fragment)
{
    const struct completion *completion = shm_completion(call->shm, call->number);
    if (load_acquire(&completion->call) == call->number)
        return completion->agreed;
    return fragment + 1 < call->fragments && daemon_is_past(call, MARK_WRITTEN, fragment);
}

static bool copy_out_vector(const struct member_work *work, uint64_t fragment)
{
    const struct local_call *call = &work->call;
    const struct range range = local_fragment(call, fragment);
    uint8_t *out = work->output + own_offset(work, OUTPUT, fragment);

    if (work->reduce_mode == REDUCE_REPLICATED) {
        if (!local_has_inputs(call, fragment))
            return false;
        local_combine_out(call, fragment, out);
    } else if (work->reduce_mode == REDUCE_SLICED && call->shm->header.nodes == 1) {
        if (!local_slices_are_reduced(call, fragment))
            return false;
        local_join_slices(call, fragment, out, local_copy_out);
    } else {
        if (!result_is_ready(call, fragment))
            return false;
        local_copy_out(call, out, local_result_cell(call, fragment), range.count * call->reduction.in_size);
    }
    return true;
}

static bool copy_out(struct member_work *work, uint64_t fragment)
{
    /* In an in-place call the output overwrites the input, so the input must be copied first. */
    if (fragment >= work->marks[MARK_WRITTEN])
        return false;
    if (local_is_vector(&work->call))
        return copy_out_vector(work, fragment);
    return (work->reduce_mode == REDUCE_REPLICATED || result_is_ready(&work->call, fragment)) &&
           member_blocks_copy_out(work, fragment);
}

static inline void try_stage(struct member_work *work, enum mark mark,
                             bool (*stage)(struct member_work *, uint64_t))
{
    const uint64_t fragment = work->marks[mark];
    if (fragment == work->call.fragments || (work->present && fragment >= work->present) ||
        !stage(work, fragment) || !inputs_were_intact(work))
        return;
    set_mark(work, mark, fragment + 1);
    work->moved |= 1U << mark;
}

/* Only inputs that pass through the window are staged again. */
static bool rewind_if_asked(struct member_work *work)
{
    const struct local_call *call = &work->call;
    const uint64_t rewinds = local_rewinds(call);
    if (rewinds == work->rewinds)
        return false;

    const uint64_t fragment = load_acquire(&call->shm->shared->progress.rewind_to);
    if (local_is_vector(call) ? work->input != NULL : member_blocks_streams(work))
        set_mark(work, MARK_WRITTEN, MIN(work->marks[MARK_WRITTEN], fragment));
    if (work->reduce_mode == REDUCE_SLICED)
        set_mark(work, MARK_REDUCED, MIN(work->marks[MARK_REDUCED], fragment));
    work->rewinds = rewinds;
    store_release(&shm_member_area(call->shm, work->member)->progress.rewinds, rewinds);
    shm_wake(call->shm);
    return true;
}

bool member_step(struct member_work *work)
{
    work->moved = 0;
    if (work->fragments_unknown)
        return try_count_fragments(work);
    if (work->call.fragments > 1 && member_publishes_marks(work) && rewind_if_asked(work))
        return true;

    try_stage(work, MARK_WRITTEN, copy_in);
    try_stage(work, MARK_REDUCED, reduce_slice);
    try_stage(work, MARK_COPIED_OUT, copy_out);
    return work->moved;
}

static bool has_moved(const struct member_work *work, enum mark mark)
{
    return work->moved >> mark & 1;
}

/* A member with no output starts with MARK_COPIED_OUT at its end. Members that copy input may be waiting for
 * that. */
bool member_unblocks_others(const struct member_work *work)
{
    const struct local_call *call = &work->call;
    if (work->reduce_mode == REDUCE_BY_DAEMON)
        return false;
    if (work->reduce_mode == REDUCE_REPLICATED && work->inputs_in_place == call->source_count)
        return work->marks[MARK_COPIED_OUT] == call->fragments;
    if ((work->reduce_mode == REDUCE_REPLICATED && !work->output) || work->delegation)
        return true;

    const uint64_t reduced = work->marks[MARK_REDUCED] - 1;
    return (has_moved(work, MARK_WRITTEN) &&
            (!local_is_vector(call) || local_has_inputs(call, work->marks[MARK_WRITTEN] - 1))) ||
           (has_moved(work, MARK_REDUCED) && local_owns_slice(call, reduced, work->member) &&
            local_slices_are_reduced(call, reduced)) ||
           (has_moved(work, MARK_COPIED_OUT) &&
            local_all_past(call, MARK_COPIED_OUT, work->marks[MARK_COPIED_OUT] - 1));
}

/* After a delegation, the other members may have posted later calls already. This member would then take its
 * cells to be free while they are still being read, so all finish together. */
bool member_is_done(const struct member_work *work)
{
    const struct local_call *call = &work->call;
    if (work->fragments_unknown || work->marks[MARK_WRITTEN] != call->fragments ||
        work->marks[MARK_REDUCED] != call->fragments || work->marks[MARK_COPIED_OUT] != call->fragments)
        return false;

    if (work->delegation)
        return local_all_past(call, MARK_REDUCED, call->fragments - 1) &&
               local_all_past(call, MARK_COPIED_OUT, call->fragments - 1);
    return !work->is_read_in_place || input_was_read(work, call->fragments - 1);
}

void member_end(struct member_work *work)
{
    if (work->inputs_in_place)
        memset(work->call.inputs, 0, work->call.shm->header.members * sizeof(*work->call.inputs));
    work->inputs_in_place = 0;
    work->is_read_in_place = false;
    work->delegation = NULL;
    memset(work->rings, 0, sizeof(work->rings));
    work->present = 0;
}
