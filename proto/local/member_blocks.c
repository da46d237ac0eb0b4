/* A member's stages for collectives outside FAMILY_VECTOR. */
#include "proto/local/member_blocks.h"

#include <errno.h>

int member_part_reserve(struct member_part *part)
{
    const size_t size = part->call.shm->facts.size;
    if (part->own[INPUT] || !blocks_fit_windows((uint32_t)size))
        return 0;

    struct strip *strips = calloc(4 * size, sizeof(*strips));
    if (!strips)
        return -ENOMEM;
    for (enum side side = INPUT; side < SIDES; side++) {
        part->own[side] = strips + side * size;
        part->passed[side] = strips + (SIDES + side) * size;
    }
    return 0;
}

void member_part_close(struct member_part *part)
{
    free(part->own[INPUT]);
    local_call_close(&part->call);
}

static struct passage input_passage(const struct local_call *call, uint32_t member,
                                    const struct blocks *input)
{
    return passage_of_input(call->shm, member, call->number, &call->signature,
                            input->total * call->reduction.in_size);
}

/* Returns the layout of a member's input. Members run these collectives themselves only in a single-node
 * group, so a member's index is its rank. */
static struct blocks posted_input(const struct local_call *call, uint32_t member)
{
    const struct collective_info *info = signature_info(&call->signature);
    struct blocks input = blocks_of_side(&call->signature, INPUT, member, call->shm->facts.size);

    if (info->varied)
        input.each = input.total = shm_slot(call->shm, member, call->number)->vcoll_info.totals[INPUT];
    if (info->varied && info->sides[INPUT].per_rank)
        input.extents = shm_member_area(call->shm, member)->tables[call->number % 2];
    return input;
}

static size_t largest_posted(const struct local_call *call)
{
    uint64_t largest = 0;
    for (uint32_t member = 0; member < call->shm->facts.members; member++) {
        const uint64_t *totals = shm_slot(call->shm, member, call->number)->vcoll_info.totals;
        largest = MAX(largest, MAX(totals[INPUT], totals[OUTPUT]));
    }
    return largest * call->reduction.in_size;
}

/* Finds the block of each input that this member's output comes from. Its own block is read in place. */
static void find_sources(struct member_part *part)
{
    const struct local_call *call = &part->call;
    const struct collective_info *info = signature_info(&call->signature);
    const uint32_t block = info->sides[INPUT].per_rank ? part->member : 0;

    part->first_source = call->first_source;
    part->source_count = call->source_count;
    part->reduction = call->reduction;
    if (info->family == FAMILY_SCAN) {
        part->source_count = part->member + (call->signature.collective == COLLECTIVE_SCAN);
        part->reduction = local_prefix_reduction(call, STAGE_WHOLE, part->member);
    }

    for (uint32_t i = 0; i < part->source_count; i++) {
        const uint32_t source = part->first_source + i;
        const struct blocks input = posted_input(call, source);
        part->passed[OUTPUT][i] =
            source == part->member && part->input
                ? part->own[INPUT][block]
                : strip_in_passage(call, &input, input_passage(call, source, &input), block);
    }
}

static bool find_fragments(struct member_part *part)
{
    struct local_call *call = &part->call;
    const struct progress *daemon = &call->shm->shared->progress;

    if (part->reduce_mode == REDUCE_REPLICATED) {
        if (signature_info(&call->signature)->varied)
            call->bytes = largest_posted(call);
        call->fragments = blocks_fewest_fragments(call);
    } else if (!part->output && !member_blocks_streams(part)) {
        call->fragments = 0;
    } else if (load_acquire(&daemon->call) == call->number) {
        if (signature_info(&call->signature)->varied)
            call->bytes = part->blocks[OUTPUT].total * call->reduction.in_size;
        call->fragments = daemon->fragments;
    } else {
        return false;
    }
    return true;
}

bool member_blocks_cut(struct member_part *part)
{
    const struct local_call *call = &part->call;
    const struct blocks *input = &part->blocks[INPUT], *output = &part->blocks[OUTPUT];
    if (!find_fragments(part))
        return false;

    if (part->input)
        strips_in_buffer(call, input, (uint8_t *)part->input, part->own[INPUT]);
    if (member_blocks_streams(part))
        strips_in_passage(call, input, input_passage(call, part->member, input), part->passed[INPUT]);

    if (part->output)
        strips_in_buffer(call, output, part->output, part->own[OUTPUT]);
    if (part->output && part->reduce_mode == REDUCE_REPLICATED)
        find_sources(part);
    else if (part->output)
        strips_in_passage(call, output, passage_of_output(call, part->member), part->passed[OUTPUT]);
    return true;
}

bool member_blocks_streams(const struct member_part *part)
{
    return part->input && input_passage(&part->call, part->member, &part->blocks[INPUT]).windowed;
}

void member_blocks_copy_in(const struct member_part *part, uint64_t fragment)
{
    /* Nobody else reads the block that a member sends to itself. */
    const bool keeps_own =
        part->reduce_mode == REDUCE_REPLICATED && part->blocks[INPUT].number == part->call.shm->facts.size;

    for (uint32_t block = 0; block < part->blocks[INPUT].number; block++) {
        const struct strip *from = &part->own[INPUT][block];
        const size_t bytes = strip_length(from, fragment, 1);
        if (bytes && !(keeps_own && block == part->member))
            memcpy(strip_at(&part->passed[INPUT][block], fragment), strip_at(from, fragment), bytes);
    }
}

static bool sources_have(const struct member_part *part, uint64_t fragment)
{
    for (uint32_t i = 0; i < part->source_count; i++)
        if (part->passed[OUTPUT][i].windowed &&
            local_mark(&part->call, part->first_source + i, MARK_GIVEN) <= fragment)
            return false;
    return true;
}

static void take_reduced(const struct member_part *part, uint64_t fragment)
{
    const struct strip *to = &part->own[OUTPUT][0];
    const size_t count = strip_length(to, fragment, 1) / part->reduction.in_size;

    for (uint32_t i = 0; i < part->source_count && count; i++)
        part->call.sources[i] = strip_at(&part->passed[OUTPUT][i], fragment);
    if (count)
        reduce(&part->reduction, strip_at(to, fragment), part->call.sources, part->source_count, count);
}

static void take_copied(const struct member_part *part, uint64_t fragment)
{
    for (uint32_t block = 0; block < part->blocks[OUTPUT].number; block++) {
        const struct strip *from = &part->passed[OUTPUT][block], *to = &part->own[OUTPUT][block];
        const size_t bytes = strip_length(to, fragment, 1);
        if (bytes && from->start != to->start)
            local_copy_out(&part->call, strip_at(to, fragment), strip_at(from, fragment), bytes);
    }
}

bool member_blocks_copy_out(const struct member_part *part, uint64_t fragment)
{
    const bool lends = part->reduce_mode == REDUCE_REPLICATED;
    if (lends && !sources_have(part, fragment))
        return false;

    if (lends && signature_info(&part->call.signature)->reduces)
        take_reduced(part, fragment);
    else
        take_copied(part, fragment);
    return true;
}
