/* Validates a call's arguments, and converts them to a `struct coll_args`. */
#include "client/lib/op/coll_args.h"

#include "colld.h"
#include "proto/local/pairs.h"

static void set_fault(struct coll_args *args, enum fault fault, enum side side)
{
    args->signature.fault = fault;
    args->signature.count = args->blocks[side].total;
}

static void describe_varied(struct coll_args *args, const struct user_args *user_args, enum side side,
                            uint32_t rank, struct extent *extents)
{
    struct blocks *blocks = &args->blocks[side];
    const size_t *counts = user_args->counts[side], *offsets = user_args->offsets[side];

    if (!signature_info(&args->signature)->sides[side].per_rank) {
        blocks->each = counts ? counts[rank] : user_args->count;
    } else if (blocks->number && !counts) {
        return set_fault(args, side == INPUT ? FAULT_NULL_INPUT_COUNTS : FAULT_NULL_OUTPUT_COUNTS, side);
    } else if (blocks->number) {
        for (size_t i = 0, end = 0; i < blocks->number; end += counts[i++])
            extents[i] = (struct extent){offsets ? offsets[i] : end, counts[i]};
        blocks->extents = extents;
    }

    args->reach[side] = blocks_measure(blocks, types[args->signature.type].size);
    if (args->reach[side] == UINT64_MAX)
        set_fault(args,
                  blocks->total > CALL_BYTES_MAX / types[args->signature.type].size ? FAULT_COUNT
                                                                                    : FAULT_OFFSET,
                  side);
}

/* Where a rank's own block lies in a side that has one for each rank. */
static void *own_block(const struct coll_args *args, enum side side, uint32_t rank)
{
    const struct extent own = blocks_at(&args->blocks[side], rank);
    uint8_t *buffer = args->buffers[side];
    return buffer && own.count ? buffer + own.offset * types[args->signature.type].size : NULL;
}

/* For an in-place call: points the single-block side at this rank's block of the other side. */
static void take_own_block(struct coll_args *args, enum side single, uint32_t rank)
{
    const enum side many = single == INPUT ? OUTPUT : INPUT;
    const uint64_t count = blocks_at(&args->blocks[many], rank).count;

    args->buffers[single] = own_block(args, many, rank);
    args->blocks[single] = (struct blocks){1, count, count, NULL};
    args->reach[single] = args_bytes(args, single);
}

/* Returns the side for which this rank validly passed COLLD_IN_PLACE, or SIDES if there is none. */
static enum side side_in_place(const struct coll_args *args, const struct user_args *user_args, uint32_t rank)
{
    const struct collective_info *info = signature_info(&args->signature);
    const enum side side = info->sides[INPUT].who == WHO_ROOT ? OUTPUT : INPUT;
    const enum side other = side == INPUT ? OUTPUT : INPUT;
    const bool may = (info->family == FAMILY_SCAN || signature_involves(&args->signature, other, rank)) &&
                     (info->reduces || info->sides[other].per_rank);
    return may && user_args->buffers[side] == COLLD_IN_PLACE && user_args->buffers[other] != COLLD_IN_PLACE
               ? side
               : SIDES;
}

static void describe(struct coll_args *args, const struct user_args *user_args, uint32_t rank, uint32_t size,
                     struct extent *table)
{
    const struct collective_info *info = signature_info(&args->signature);
    const enum side in_place = side_in_place(args, user_args, rank);
    const enum side derived = info->reduces ? SIDES : in_place;

    for (enum side side = INPUT; side < SIDES && !args->signature.fault; side++) {
        args->buffers[side] = (void *)user_args->buffers[side == in_place ? OUTPUT : side];
        args->blocks[side] = blocks_of_side(&args->signature, side, rank, size);
        args->reach[side] = args_bytes(args, side);
        if (info->varied && side != derived)
            describe_varied(args, user_args, side, rank, table + (size_t)side * size);
    }
    if (derived == SIDES || args->signature.fault)
        return;

    if (info->family == FAMILY_ALLTOALL) {
        args->blocks[INPUT] = args->blocks[OUTPUT];
        args->reach[INPUT] = args->reach[OUTPUT];
    } else {
        take_own_block(args, derived, rank);
    }
}

static void check_pointers(struct coll_args *args)
{
    for (enum side side = SIDES; side-- > 0 && !args->signature.fault;) {
        if (!args->blocks[side].total)
            args->buffers[side] = NULL;
        else if (!args->buffers[side])
            set_fault(args, side == INPUT ? FAULT_NULL_INPUT : FAULT_NULL_OUTPUT, side);
        else if (args->buffers[side] == COLLD_IN_PLACE)
            set_fault(args, side == INPUT ? FAULT_INPUT_IN_PLACE : FAULT_OUTPUT_IN_PLACE, side);
    }
}

static bool buffers_overlap(const struct coll_args *args)
{
    const uintptr_t input = (uintptr_t)args->buffers[INPUT], output = (uintptr_t)args->buffers[OUTPUT];
    return input && output && input < output + args->reach[OUTPUT] && output < input + args->reach[INPUT];
}

/* Returns true if the overlap is that of an in-place call. Each piece of the output then overwrites the
 * same piece of an input block, which has already been read. */
static bool overlap_is_in_place(const struct coll_args *args, uint32_t rank)
{
    const struct role *roles = signature_info(&args->signature)->sides;
    const bool same = args->buffers[INPUT] == args->buffers[OUTPUT];

    if (roles[INPUT].per_rank == roles[OUTPUT].per_rank)
        return same && args->blocks[INPUT].extents == args->blocks[OUTPUT].extents;
    if (roles[OUTPUT].per_rank)
        return args->buffers[INPUT] == own_block(args, OUTPUT, rank);
    return args->buffers[OUTPUT] == own_block(args, INPUT, rank) ||
           (same && args->signature.collective == COLLECTIVE_REDUCE_SCATTER);
}

static int compare_extents(const void *a, const void *b)
{
    return ORDER(((const struct extent *)a)->offset, ((const struct extent *)b)->offset);
}

static bool are_ascending_and_disjoint(const struct extent *extents, uint32_t number)
{
    uint64_t end = 0;
    for (const struct extent *extent = extents; extent < extents + number; extent++) {
        if (extent->count && extent->offset < end)
            return false;
        end = extent->count ? extent->offset + extent->count : end;
    }
    return true;
}

static enum fault check_disjoint(const struct blocks *blocks)
{
    if (!blocks->extents || are_ascending_and_disjoint(blocks->extents, blocks->number))
        return FAULT_NONE;

    CLEANUP(free) struct extent *sorted = calloc(blocks->number, sizeof(*sorted));
    if (!sorted)
        return FAULT_RESOURCES;
    memcpy(sorted, blocks->extents, blocks->number * sizeof(*sorted));
    qsort(sorted, blocks->number, sizeof(*sorted), compare_extents);
    return are_ascending_and_disjoint(sorted, blocks->number) ? FAULT_NONE : FAULT_BLOCKS_OVERLAP;
}

/* Overlap is not an error in a v form, whose input and output blocks may be interleaved in one array. */
static void check_overlap(struct coll_args *args, uint32_t rank)
{
    const struct collective_info *info = signature_info(&args->signature);
    if (!buffers_overlap(args))
        return;

    if (overlap_is_in_place(args, rank)) {
        args->no_output = info->sides[INPUT].who == WHO_ROOT;
        args->in_place = info->reduces || info->family == FAMILY_ALLTOALL;
    } else if (info->varied) {
        args->aliased = true;
    } else {
        set_fault(args, FAULT_OVERLAP, OUTPUT);
    }
    if (args->no_output)
        args->buffers[OUTPUT] = NULL;
}

void coll_args_make(struct coll_args *args, const struct user_args *user_args, uint32_t rank,
                    uint32_t group_size, struct extent *table)
{
    const bool varied = collectives[user_args->collective].varied;
    *args = (struct coll_args){
        .signature = signature_make(user_args->collective, varied ? 0 : user_args->count, user_args->type,
                                    user_args->op, user_args->root, group_size),
    };

    if (!args->signature.fault)
        describe(args, user_args, rank, group_size, table);
    check_pointers(args);
    if (!args->signature.fault)
        check_overlap(args, rank);
    if (!args->signature.fault && varied) {
        args->checksum = pairs_checksum(&args->signature, rank, group_size, args->blocks, 0);
        args->signature.fault = check_disjoint(&args->blocks[OUTPUT]);
    }
}

void coll_args_move_extents(struct coll_args *args, uint32_t group_size, struct extent *table)
{
    for (enum side side = INPUT; side < SIDES; side++)
        if (args->blocks[side].extents)
            args->blocks[side].extents = memcpy(table + (size_t)side * group_size, args->blocks[side].extents,
                                                group_size * sizeof(*table));
}
