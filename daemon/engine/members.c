/* The daemon's side of a board: it reads the members' posts, collects their inputs and delivers results. */
#include "daemon/engine/members.h"

#include <errno.h>

struct member_buffers {
    struct regions *regions;
    struct region *input_region, *output_region;
    uint8_t *output; /* in a region; the input is in `call.inputs` */
    bool reads_window;
};

int members_open(struct members *members, const struct board *board, struct regions *const *regions)
{
    members->board = board;
    members->each = calloc(board->facts.members, sizeof(*members->each));
    if (!members->each)
        return -ENOMEM;
    for (uint32_t member = 0; member < board->facts.members; member++)
        members->each[member].regions = regions[member] ? regions_get(regions[member]) : NULL;
    return local_call_open(&members->call, board);
}

void members_drop(struct members *members, uint32_t member)
{
    regions_put(TAKE(members->each[member].regions));
}

void members_close(struct members *members)
{
    if (!members->each)
        return;
    members_end(members);
    for (uint32_t member = 0; member < members->board->facts.members; member++)
        members_drop(members, member);
    free(members->each);
    local_call_close(&members->call);
}

static uint8_t *resolve(struct member_buffers *own, place where, size_t bytes, struct region **held)
{
    return own->regions ? regions_resolve(own->regions, where, bytes, held) : NULL;
}

/* `signature` is a private copy, and each place is read once, so the member cannot change what was checked.
 */
static enum fault find_buffers(struct members *members, uint32_t member, const volatile struct slot *slot,
                               const struct signature *signature)
{
    struct member_buffers *own = &members->each[member];
    const uint32_t rank = members->board->members[member].rank;
    const bool has_input = signature_takes_input(signature, rank);
    const bool has_output = signature_gives_output(signature, rank);
    const place input = has_input ? slot->input : PLACE_BOARD,
                output = has_output ? slot->output : PLACE_BOARD;
    const size_t bytes = signature_bytes(signature);

    members->call.inputs[member] =
        input == PLACE_BOARD ? NULL : resolve(own, input, bytes, &own->input_region);
    own->output = output == PLACE_BOARD ? NULL : resolve(own, output, bytes, &own->output_region);
    own->reads_window = has_output && output == PLACE_BOARD;
    members->has_window_readers |= own->reads_window;
    members->uses_windows |= own->reads_window || (has_input && input == PLACE_BOARD);

    if (input != PLACE_BOARD && !own->input_region)
        return FAULT_INPUT_OVERRUN;
    return output != PLACE_BOARD && !own->output_region ? FAULT_OUTPUT_OVERRUN : FAULT_NONE;
}

static void plan_call(struct members *members, uint64_t number, const struct signature *signature)
{
    const struct board_facts *facts = &members->board->facts;

    local_call_begin(&members->call, number, signature);
    members->labour = facts->nodes > 1 ? local_labour(&members->call) : LABOUR_DAEMON;
    if (members->call.fragments > 1)
        progress_begin(&members->board->shared->progress, number);

    members->combine = members->finish = (struct reduction){0};
    if (facts->nodes > 1 && collectives[signature->collective].reduces) {
        const struct kernel_set *kernels = kernel_set_fastest();
        members->combine = reduction_of(kernels, signature->type, signature->op, STAGE_COMBINE,
                                        (struct mean){facts->size, facts->size, false});
        if (signature->op == OP_AVG)
            members->finish = reduction_of(kernels, signature->type, OP_AVG, STAGE_FINISH,
                                           (struct mean){facts->size, facts->size, false});
    }
}

struct verdict members_begin(struct members *members, uint64_t number)
{
    const struct board *board = members->board;
    struct verdict verdict = {0};

    members->uses_windows = members->has_window_readers = false;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        struct witness witness = board_witness(board, member, number);
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler may read the slot again for the copy */
        witness.signature = signature_checked(witness.signature, board->facts.size);
        if (!witness.signature.fault)
            witness.signature.fault =
                find_buffers(members, member, board_slot(board, member, number), &witness.signature);
        verdict_add(&verdict, &witness);
    }
    if (verdict_agreed(&verdict))
        plan_call(members, number, &verdict.common.signature);
    return verdict;
}

void members_end(struct members *members)
{
    for (uint32_t member = 0; member < members->board->facts.members; member++) {
        region_put(TAKE(members->each[member].input_region));
        region_put(TAKE(members->each[member].output_region));
    }
}

/* The outcome says all that the last fragment's marks would. */
static void publish(const struct members *members, enum mark mark, uint64_t fragment)
{
    if (members->uses_windows && fragment + 1 < members->call.fragments) {
        store_release(&members->board->shared->progress.marks[mark], fragment + 1);
        board_wake(members->board);
    }
}

/* A member that has withdrawn may already be reusing its input. Asked after the read, like a seqlock. */
static bool inputs_were_intact(const struct members *members)
{
    atomic_thread_fence(memory_order_acquire);
    for (uint32_t member = 0; member < members->board->facts.members; member++)
        if (members->each[member].input_region && board_has_withdrawn(members->board, member))
            return false;
    return true;
}

bool members_collect(struct members *members, uint64_t fragment, void *out)
{
    const struct local_call *call = &members->call;

    if (members->labour == LABOUR_SLICES) {
        if (!local_all_past(call, MARK_SUMMED, fragment))
            return false;
        local_join_slices(call, fragment, out, local_copy_hot);
    } else if (call->source_count) {
        if (!local_has_inputs(call, fragment))
            return false;
        local_combine(call, fragment, local_fragment(call, fragment), out);
        /* The call then waits here for the break that the member has asked for. */
        if (!inputs_were_intact(members))
            return false;
    }
    publish(members, MARK_SUMMED, fragment);
    return true;
}

static bool result_cell_is_free(const struct members *members, uint64_t fragment)
{
    if (!members->has_window_readers || fragment < CELLS)
        return true;

    for (uint32_t member = 0; member < members->board->facts.members; member++) {
        const struct progress *progress = &board_seat(members->board, member)->progress;
        if (members->each[member].reads_window &&
            progress_read(progress, members->call.number, MARK_TAKEN) <= fragment - CELLS)
            return false;
    }
    return true;
}

/* With no readers the cells are only scratch, and one stays in the cache better than four. */
static uint8_t *result_cell(const struct members *members, uint64_t fragment)
{
    return local_result_cell(&members->call, members->has_window_readers ? fragment : 0);
}

static void hand_out(const struct members *members, uint64_t fragment, const void *result)
{
    const struct local_call *call = &members->call;
    const size_t bytes = local_fragment(call, fragment).count * call->reduction.in_size;

    if (members->has_window_readers && result != result_cell(members, fragment))
        memcpy(result_cell(members, fragment), result, bytes);
    publish(members, MARK_GIVEN, fragment);

    board_begin_writing(members->board);
    for (uint32_t member = 0; member < members->board->facts.members; member++) {
        uint8_t *output = members->each[member].output;
        if (output && !board_has_withdrawn(members->board, member))
            local_copy_out(call, output + local_offset(call, fragment), result, bytes);
    }
    board_end_writing(members->board);
}

bool members_deliver(struct members *members, uint64_t fragment, const void *total)
{
    if (!result_cell_is_free(members, fragment))
        return false;

    if (members->finish.kernel) {
        uint8_t *cell = result_cell(members, fragment);
        reduce(&members->finish, cell, &total, 1, local_fragment(&members->call, fragment).count);
        total = cell;
    }
    hand_out(members, fragment, total);
    return true;
}

bool members_serve(struct members *members, uint64_t fragment)
{
    uint8_t *cell = result_cell(members, fragment);
    if (!result_cell_is_free(members, fragment) || !members_collect(members, fragment, cell))
        return false;
    hand_out(members, fragment, cell);
    return true;
}

void members_conclude(const struct members *members, uint64_t number, const struct verdict *verdict)
{
    struct outcome *outcome = board_outcome(members->board, number);

    outcome->agreed = verdict_agreed(verdict);
    if (!verdict_agreed(verdict))
        outcome->verdict = *verdict;
    store_release(&outcome->call, number);
    board_wake(members->board);
}
