/* A member's stages for collectives outside FAMILY_VECTOR. */
#include "proto/local/member_blocks.h"

#include <errno.h>

int member_work_reserve(struct member_work *work)
{
    const size_t size = work->call.shm->header.size;
    if (work->own[INPUT] || !blocks_fit_windows((uint32_t)size))
        return 0;

    struct block_view *views = calloc(4 * size, sizeof(*views));
    if (!views)
        return -ENOMEM;
    for (enum side side = INPUT; side < SIDES; side++) {
        work->own[side] = views + side * size;
        work->staged[side] = views + (SIDES + side) * size;
    }
    return 0;
}

void member_work_close(struct member_work *work)
{
    free(work->own[INPUT]);
    local_call_close(&work->call);
}

static struct shm_buffer staged_input(const struct local_call *call, uint32_t member,
                                      const struct blocks *input)
{
    return shm_input_buffer(call->shm, member, call->number, &call->signature,
                            input->total * call->reduction.in_size);
}

/* Returns the layout of a member's input. Members run these collectives themselves only in a single-node
 * group, so a member's index is its rank. */
static struct blocks posted_input(const struct local_call *call, uint32_t member)
{
    const struct collective_info *info = signature_info(&call->signature);
    struct blocks input = blocks_of_side(&call->signature, INPUT, member, call->shm->header.size);

    if (info->varied)
        input.each = input.total = shm_slot(call->shm, member, call->number)->vcoll_info.totals[INPUT];
    if (info->varied && info->sides[INPUT].per_rank)
        input.extents = shm_member_area(call->shm, member)->tables[call->number % 2];
    return input;
}

static size_t largest_posted(const struct local_call *call)
{
    uint64_t largest = 0;
    for (uint32_t member = 0; member < call->shm->header.members; member++) {
        const uint64_t *totals = shm_slot(call->shm, member, call->number)->vcoll_info.totals;
        largest = MAX(largest, MAX(totals[INPUT], totals[OUTPUT]));
    }
    return largest * call->reduction.in_size;
}

/* Finds the block of each input that this member's output comes from. Its own block is read in place. */
static void find_sources(struct member_work *work)
{
    const struct local_call *call = &work->call;
    const struct collective_info *info = signature_info(&call->signature);
    const uint32_t block = info->sides[INPUT].per_rank ? work->member : 0;

    work->first_source = call->first_source;
    work->source_count = call->source_count;
    work->reduction = call->reduction;
    if (info->family == FAMILY_SCAN) {
        work->source_count = work->member + (call->signature.collective == COLLECTIVE_SCAN);
        work->reduction = local_prefix_reduction(call, STAGE_WHOLE, work->member);
    }

    for (uint32_t i = 0; i < work->source_count; i++) {
        const uint32_t source = work->first_source + i;
        const struct blocks input = posted_input(call, source);
        if (source == work->member && work->input)
            work->staged[OUTPUT][i] = work->own[INPUT][block];
        else if (source != work->member && call->inputs[source])
            work->staged[OUTPUT][i] = view_in_buffer(call, &input, (uint8_t *)call->inputs[source], block);
        else
            work->staged[OUTPUT][i] = view_in_shm(call, &input, staged_input(call, source, &input), block);
    }
}

static bool find_fragments(struct member_work *work)
{
    struct local_call *call = &work->call;
    const struct progress *daemon = &call->shm->shared->progress;

    if (work->reduce_mode == REDUCE_REPLICATED) {
        if (signature_info(&call->signature)->varied)
            call->bytes = largest_posted(call);
        call->fragments = work->delegation ? work->delegation->fragments : blocks_fewest_fragments(call);
    } else if (!work->output && !member_blocks_streams(work)) {
        call->fragments = 0;
    } else if (load_acquire(&daemon->call) == call->number) {
        if (signature_info(&call->signature)->varied)
            call->bytes = work->blocks[OUTPUT].total * call->reduction.in_size;
        call->fragments = daemon->fragments;
    } else {
        return false;
    }
    return true;
}

/* Returns the block of its input that the member reads in place and does not stage, or UINT32_MAX. */
static uint32_t kept_block(const struct member_work *work)
{
    const struct group_shm *shm = work->call.shm;
    const bool keeps = work->reduce_mode == REDUCE_REPLICATED
                           ? work->blocks[INPUT].number == shm->header.size
                           : signature_info(&work->call.signature)->family == FAMILY_ALLTOALL &&
                                 work->output && member_blocks_streams(work);
    return keeps ? shm->members[work->member].rank : UINT32_MAX;
}

static void view_own_buffer(struct member_work *work, enum side side, uint8_t *buffer)
{
    const struct member_ring ring = work->rings[side];

    views_in_buffer(&work->call, &work->blocks[side], buffer, work->own[side]);
    for (uint32_t block = 0; ring.bytes && block < work->blocks[side].number; block++) {
        work->own[side][block].start = buffer + (size_t)block * ring.stride;
        work->own[side][block].ring_bytes = ring.bytes;
    }
}

bool member_blocks_cut(struct member_work *work)
{
    const struct local_call *call = &work->call;
    const struct blocks *input = &work->blocks[INPUT], *output = &work->blocks[OUTPUT];
    if (!find_fragments(work))
        return false;

    if (work->input)
        view_own_buffer(work, INPUT, (uint8_t *)work->input);
    if (member_blocks_streams(work))
        views_in_shm(call, input, staged_input(call, work->member, input), work->staged[INPUT]);

    if (work->output)
        view_own_buffer(work, OUTPUT, work->output);
    if (work->output && work->reduce_mode == REDUCE_REPLICATED)
        find_sources(work);
    else if (work->output)
        views_in_shm(call, output, shm_output_buffer(call, work->member), work->staged[OUTPUT]);

    const uint32_t kept = kept_block(work);
    if (kept != UINT32_MAX && work->reduce_mode == REDUCE_BY_DAEMON)
        work->staged[OUTPUT][kept] = work->own[INPUT][kept];
    return true;
}

bool member_blocks_streams(const struct member_work *work)
{
    return work->input && !work->is_read_in_place &&
           staged_input(&work->call, work->member, &work->blocks[INPUT]).windowed;
}

void member_blocks_copy_in(const struct member_work *work, uint64_t fragment)
{
    const uint32_t kept = kept_block(work);

    for (uint32_t block = 0; block < work->blocks[INPUT].number; block++) {
        const struct block_view *from = &work->own[INPUT][block];
        const size_t bytes = view_length(from, fragment, 1);
        if (bytes && block != kept)
            memcpy(view_at(&work->staged[INPUT][block], fragment), view_at(from, fragment), bytes);
    }
}

static bool sources_have(const struct member_work *work, uint64_t fragment)
{
    for (uint32_t i = 0; i < work->source_count; i++)
        if (work->staged[OUTPUT][i].cells &&
            local_mark(&work->call, work->first_source + i, MARK_WRITTEN) <= fragment)
            return false;
    return true;
}

static void take_reduced(const struct member_work *work, uint64_t fragment)
{
    const struct block_view *to = &work->own[OUTPUT][0];
    const size_t count = view_length(to, fragment, 1) / work->reduction.in_size;

    for (uint32_t i = 0; i < work->source_count && count; i++)
        work->call.sources[i] = view_at(&work->staged[OUTPUT][i], fragment);
    if (count)
        reduce(&work->reduction, view_at(to, fragment), work->call.sources, work->source_count, count);
}

static void take_copied(const struct member_work *work, uint64_t fragment)
{
    for (uint32_t block = 0; block < work->blocks[OUTPUT].number; block++) {
        const struct block_view *from = &work->staged[OUTPUT][block], *to = &work->own[OUTPUT][block];
        const size_t bytes = view_length(to, fragment, 1);
        if (bytes && from->start != to->start)
            local_copy_out(&work->call, view_at(to, fragment), view_at(from, fragment), bytes);
    }
}

bool member_blocks_copy_out(const struct member_work *work, uint64_t fragment)
{
    const bool lends = work->reduce_mode == REDUCE_REPLICATED;
    if (lends && !sources_have(work, fragment))
        return false;

    if (lends && signature_info(&work->call.signature)->reduces)
        take_reduced(work, fragment);
    else
        take_copied(work, fragment);
    return true;
}
