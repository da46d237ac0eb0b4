/* Validates a call's arguments, and converts them to a `struct order`. */
#include "client/lib/op/order.h"

#include "colld.h"
#include "proto/local/pairs.h"

static void order_fault(struct order *order, enum fault fault, enum side side)
{
    order->signature.fault = fault;
    order->signature.count = order->blocks[side].total;
}

static void describe_varied(struct order *order, const struct arguments *arguments, enum side side,
                            uint32_t rank, struct extent *extents)
{
    struct blocks *blocks = &order->blocks[side];
    const size_t *counts = arguments->counts[side], *offsets = arguments->offsets[side];

    if (!signature_info(&order->signature)->sides[side].per_rank) {
        blocks->each = counts ? counts[rank] : arguments->count;
    } else if (blocks->number && !counts) {
        return order_fault(order, side == INPUT ? FAULT_NULL_INPUT_COUNTS : FAULT_NULL_OUTPUT_COUNTS, side);
    } else if (blocks->number) {
        for (size_t i = 0, end = 0; i < blocks->number; end += counts[i++])
            extents[i] = (struct extent){offsets ? offsets[i] : end, counts[i]};
        blocks->extents = extents;
    }

    order->reach[side] = blocks_measure(blocks, types[order->signature.type].size);
    if (order->reach[side] == UINT64_MAX)
        order_fault(order,
                    blocks->total > CALL_BYTES_MAX / types[order->signature.type].size ? FAULT_COUNT
                                                                                       : FAULT_OFFSET,
                    side);
}

/* Where a rank's own block lies in a side that has one for each rank. */
static void *own_block(const struct order *order, enum side side, uint32_t rank)
{
    const struct extent own = blocks_at(&order->blocks[side], rank);
    uint8_t *buffer = order->buffers[side];
    return buffer && own.count ? buffer + own.offset * types[order->signature.type].size : NULL;
}

/* For an in-place call: points the single-block side at this rank's block of the other side. */
static void take_own_block(struct order *order, enum side single, uint32_t rank)
{
    const enum side many = single == INPUT ? OUTPUT : INPUT;
    const uint64_t count = blocks_at(&order->blocks[many], rank).count;

    order->buffers[single] = own_block(order, many, rank);
    order->blocks[single] = (struct blocks){1, count, count, NULL};
    order->reach[single] = order_bytes(order, single);
}

/* Returns the side for which this rank validly passed COLLD_IN_PLACE, or SIDES if there is none. */
static enum side side_in_place(const struct order *order, const struct arguments *arguments, uint32_t rank)
{
    const struct collective_info *info = signature_info(&order->signature);
    const enum side side = info->sides[INPUT].who == WHO_ROOT ? OUTPUT : INPUT;
    const enum side other = side == INPUT ? OUTPUT : INPUT;
    const bool may = (info->family == FAMILY_SCAN || signature_involves(&order->signature, other, rank)) &&
                     (info->reduces || info->sides[other].per_rank);
    return may && arguments->buffers[side] == COLLD_IN_PLACE && arguments->buffers[other] != COLLD_IN_PLACE
               ? side
               : SIDES;
}

static void describe(struct order *order, const struct arguments *arguments, uint32_t rank, uint32_t size,
                     struct extent *table)
{
    const struct collective_info *info = signature_info(&order->signature);
    const enum side in_place = side_in_place(order, arguments, rank);
    const enum side derived = info->reduces ? SIDES : in_place;

    for (enum side side = INPUT; side < SIDES && !order->signature.fault; side++) {
        order->buffers[side] = (void *)arguments->buffers[side == in_place ? OUTPUT : side];
        order->blocks[side] = blocks_of_side(&order->signature, side, rank, size);
        order->reach[side] = order_bytes(order, side);
        if (info->varied && side != derived)
            describe_varied(order, arguments, side, rank, table + (size_t)side * size);
    }
    if (derived == SIDES || order->signature.fault)
        return;

    if (info->family == FAMILY_ALLTOALL) {
        order->blocks[INPUT] = order->blocks[OUTPUT];
        order->reach[INPUT] = order->reach[OUTPUT];
    } else {
        take_own_block(order, derived, rank);
    }
}

static void check_pointers(struct order *order)
{
    for (enum side side = SIDES; side-- > 0 && !order->signature.fault;) {
        if (!order->blocks[side].total)
            order->buffers[side] = NULL;
        else if (!order->buffers[side])
            order_fault(order, side == INPUT ? FAULT_NULL_INPUT : FAULT_NULL_OUTPUT, side);
        else if (order->buffers[side] == COLLD_IN_PLACE)
            order_fault(order, side == INPUT ? FAULT_INPUT_IN_PLACE : FAULT_OUTPUT_IN_PLACE, side);
    }
}

static bool buffers_overlap(const struct order *order)
{
    const uintptr_t input = (uintptr_t)order->buffers[INPUT], output = (uintptr_t)order->buffers[OUTPUT];
    return input && output && input < output + order->reach[OUTPUT] && output < input + order->reach[INPUT];
}

/* Returns true if the overlap is that of an in-place call. Each piece of the output then overwrites the
 * same piece of an input block, which has already been read. */
static bool overlap_is_in_place(const struct order *order, uint32_t rank)
{
    const struct role *roles = signature_info(&order->signature)->sides;
    const bool same = order->buffers[INPUT] == order->buffers[OUTPUT];

    if (roles[INPUT].per_rank == roles[OUTPUT].per_rank)
        return same && order->blocks[INPUT].extents == order->blocks[OUTPUT].extents;
    if (roles[OUTPUT].per_rank)
        return order->buffers[INPUT] == own_block(order, OUTPUT, rank);
    return order->buffers[OUTPUT] == own_block(order, INPUT, rank) ||
           (same && order->signature.collective == COLLECTIVE_REDUCE_SCATTER);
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
static void check_overlap(struct order *order, uint32_t rank)
{
    const struct collective_info *info = signature_info(&order->signature);
    if (!buffers_overlap(order))
        return;

    if (overlap_is_in_place(order, rank))
        order->declines = info->sides[INPUT].who == WHO_ROOT;
    else if (info->varied)
        order->aliased = true;
    else
        order_fault(order, FAULT_OVERLAP, OUTPUT);
    if (order->declines)
        order->buffers[OUTPUT] = NULL;
}

void order_make(struct order *order, const struct arguments *arguments, uint32_t rank, uint32_t group_size,
                struct extent *table)
{
    const bool varied = collectives[arguments->collective].varied;
    *order = (struct order){
        .signature = signature_make(arguments->collective, varied ? 0 : arguments->count, arguments->type,
                                    arguments->op, arguments->root, group_size),
    };

    if (!order->signature.fault)
        describe(order, arguments, rank, group_size, table);
    check_pointers(order);
    if (!order->signature.fault)
        check_overlap(order, rank);
    if (!order->signature.fault && varied) {
        order->checksum = pairs_checksum(&order->signature, rank, group_size, order->blocks, 0);
        order->signature.fault = check_disjoint(&order->blocks[OUTPUT]);
    }
}

void order_move_extents(struct order *order, uint32_t group_size, struct extent *table)
{
    for (enum side side = INPUT; side < SIDES; side++)
        if (order->blocks[side].extents)
            order->blocks[side].extents = memcpy(table + (size_t)side * group_size,
                                                 order->blocks[side].extents, group_size * sizeof(*table));
}
