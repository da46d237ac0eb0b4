/* The intra-node steps of a call that members and the daemon share. */
#include "proto/local/call.h"

#include <errno.h>

#include "proto/base/waiting.h"
#include "proto/reduce/copy.h"

/* Each member reads every slice, so their number is capped. In a larger group, ownership rotates. */
#define SLICES_MAX 32
/* Outputs of this total size would only evict one another from the cache. */
#define CACHED_BYTES_MAX (8 * MIB)

int local_call_open(struct local_call *call, const struct group_shm *shm)
{
    *call = (struct local_call){
        .shm = shm,
        .signature = {.fault = FAULT_COLLECTIVE}, /* never equal to the first call's */
        .inputs = calloc(shm->header.members, sizeof(*call->inputs)),
        .sources = calloc(shm->header.members, sizeof(*call->sources)),
    };
    return call->inputs && call->sources ? 0 : -ENOMEM;
}

void local_call_close(struct local_call *call)
{
    free(call->inputs);
    free(call->sources);
}

static void find_sources(struct local_call *call)
{
    call->first_source = call->source_count = 0;
    for (uint32_t member = 0; member < call->shm->header.members; member++)
        if (signature_involves(&call->signature, INPUT, call->shm->members[member].rank) &&
            call->source_count++ == 0)
            call->first_source = member;
}

void local_call_begin(struct local_call *call, uint64_t number, const struct signature *signature)
{
    call->number = number;
    /* The rest depends only on the signature, which often repeats. Where `bytes` or `fragments` depends on
     * more, it is set again when each call is cut into fragments. */
    if (signature_equal(signature, &call->signature))
        return;

    const struct shm_header *header = &call->shm->header;
    call->signature = *signature;
    /* A barrier may carry the count of a custom reduction, but it moves nothing. */
    if (signature->collective == COLLECTIVE_BARRIER)
        call->signature.count = 0;
    call->reduction = collectives[signature->collective].reduces
                          ? reduction_of(kernel_set_fastest(), signature->type, signature->op,
                                         header->nodes == 1 ? STAGE_WHOLE : STAGE_COLLECT, local_mean(call))
                          : reduction_copy(signature->type);
    call->bytes = signature_bytes(signature) * signature_most_blocks(signature, header->size);
    call->stride = CELL_BYTES / call->reduction.out_size;
    call->fragments = howmany(call->signature.count, call->stride);
    find_sources(call);
}

struct reduction local_prefix_reduction(const struct local_call *call, enum stage stage, uint32_t rank)
{
    const uint32_t terms = rank + (call->signature.collective == COLLECTIVE_SCAN);
    return reduction_of(kernel_set_fastest(), call->signature.type, call->signature.op, stage,
                        (struct mean){call->shm->header.size, terms, false});
}

int64_t local_round_time(const struct local_call *call)
{
    const struct shm_header *header = &call->shm->header;
    const uint32_t others =
        howmany(header->members + !shm_is_node_local(&call->shm->header), MAX(header->cpus, 1)) - 1;
    return others * (call->fragments > 1 ? LONG_TURN : SHORT_TURN);
}

static uint32_t slice_count(const struct local_call *call)
{
    return MIN(call->shm->header.members, SLICES_MAX);
}

static uint32_t slice_owner(const struct local_call *call, uint64_t fragment, uint32_t slice)
{
    const uint32_t members = call->shm->header.members;
    return members <= SLICES_MAX ? slice : (fragment * SLICES_MAX + slice) % members;
}

static struct range slice_range(const struct local_call *call, uint64_t fragment, uint32_t slice)
{
    const size_t count = local_fragment(call, fragment).count;
    const size_t per_line = 64 / call->reduction.out_size;
    const size_t width = roundup(howmany(count, slice_count(call)), per_line);
    const size_t first = MIN(count, slice * width);
    return (struct range){first, MIN(width, count - first)};
}

static uint32_t slice_of(const struct local_call *call, uint64_t fragment, uint32_t member)
{
    const uint32_t members = call->shm->header.members;
    return (member + members - slice_owner(call, fragment, 0)) % members;
}

bool local_owns_slice(const struct local_call *call, uint64_t fragment, uint32_t member)
{
    return slice_of(call, fragment, member) < slice_count(call);
}

struct range local_slice(const struct local_call *call, uint64_t fragment, uint32_t member)
{
    return slice_range(call, fragment, slice_of(call, fragment, member));
}

static uint8_t *window_cell(const struct local_call *call, uint32_t member, enum side side, uint64_t fragment)
{
    return shm_window(call->shm, member, side) + (fragment & (local_cells(call) - 1)) * CELL_BYTES;
}

uint8_t *local_input_cell(const struct local_call *call, uint32_t member, uint64_t fragment)
{
    if (local_is_inline(call))
        return shm_slot(call->shm, member, call->number)->payload;
    if (fragment == 0 && local_uses_first_cell(&call->shm->header, call->bytes))
        return shm_first_cell(call->shm, member, call->number, call->bytes);
    return window_cell(call, member, INPUT, fragment);
}

uint8_t *local_result_cell(const struct local_call *call, uint64_t fragment)
{
    if (local_is_inline(call))
        return shm_completion(call->shm, call->number)->payload;
    return window_cell(call, 0, OUTPUT, fragment);
}

uint64_t local_mark(const struct local_call *call, uint32_t member, enum mark mark)
{
    const struct member_area *area = shm_member_area(call->shm, member);
    const uint64_t rewinds = local_rewinds(call);
    const bool is_behind = rewinds && progress_rewinds(&area->progress, call->number) != rewinds;
    const uint64_t count = is_behind ? 0 : progress_read(&area->progress, call->number, mark);
    if (count)
        return count;
    return load_acquire(&area->retired) >= call->number || shm_slot(call->shm, member, call->number)->detached
               ? UINT64_MAX
               : 0;
}

bool local_has_inputs(const struct local_call *call, uint64_t fragment)
{
    if (fragment == 0 && (call->fragments == 1 || !local_rewinds(call)))
        return true;

    for (uint32_t member = call->first_source; member < call->first_source + call->source_count; member++)
        if (!call->inputs[member] && local_mark(call, member, MARK_WRITTEN) <= fragment)
            return false;
    return true;
}

bool local_all_past(const struct local_call *call, enum mark mark, uint64_t fragment)
{
    for (uint32_t member = 0; member < call->shm->header.members; member++)
        if (local_mark(call, member, mark) <= fragment)
            return false;
    return true;
}

bool local_slices_are_reduced(const struct local_call *call, uint64_t fragment)
{
    for (uint32_t slice = 0; slice < slice_count(call); slice++)
        if (local_mark(call, slice_owner(call, fragment, slice), MARK_REDUCED) <= fragment)
            return false;
    return true;
}

static inline void find_inputs(const struct local_call *call, uint64_t fragment, size_t first)
{
    for (uint32_t source = 0; source < call->source_count; source++) {
        const uint32_t member = call->first_source + source;
        const uint8_t *start = call->inputs[member] ? call->inputs[member] + local_offset(call, fragment)
                                                    : local_input_cell(call, member, fragment);
        call->sources[source] = start + first * call->reduction.in_size;
    }
}

void local_combine(const struct local_call *call, uint64_t fragment, struct range range, void *out)
{
    find_inputs(call, fragment, range.first);
    reduce(&call->reduction, out, call->sources, call->source_count, range.count);
}

static bool outgrows_cache(const struct local_call *call)
{
    return call->bytes * call->shm->header.members > CACHED_BYTES_MAX && copy_nontemporal_is_faster();
}

void local_combine_out(const struct local_call *call, uint64_t fragment, uint8_t *out)
{
    const struct range whole = local_fragment(call, fragment);
    if (!outgrows_cache(call)) {
        local_combine(call, fragment, whole, out);
        return;
    }

    if (!signature_info(&call->signature)->reduces) {
        find_inputs(call, fragment, 0);
        return local_copy_out(call, out, call->sources[0], whole.count * call->reduction.in_size);
    }

    /* Small enough for the stores of one piece to overlap the loads of the next. */
    LINE uint8_t piece[KIB];
    const size_t size = call->reduction.out_size, step = sizeof(piece) / size;
    for (size_t first = 0; first < whole.count; first += step) {
        const struct range range = {first, MIN(step, whole.count - first)};
        local_combine(call, fragment, range, piece);
        for (uint32_t source = 0; source < call->source_count; source++)
            prefetch_ahead(call->sources[source], sizeof(piece));
        copy_nontemporal(out + first * size, piece, range.count * size);
    }
    copy_nontemporal_fence();
}

void local_join_slices(const struct local_call *call, uint64_t fragment, uint8_t *out, copier *copy)
{
    const size_t size = call->reduction.out_size;
    for (uint32_t slice = 0; slice < slice_count(call); slice++) {
        const struct range range = slice_range(call, fragment, slice);
        const struct member_area *owner = shm_member_area(call->shm, slice_owner(call, fragment, slice));
        copy(call, out + range.first * size, owner->sums[fragment % SUM_CELLS].bytes, range.count * size);
    }
}

void local_copy_out(const struct local_call *call, void *to, const void *from, size_t bytes)
{
    if (outgrows_cache(call) && bytes >= KIB) {
        copy_nontemporal(to, from, bytes);
        copy_nontemporal_fence();
    } else {
        memcpy(to, from, bytes);
    }
}

void local_copy_hot(UNUSED const struct local_call *call, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}
