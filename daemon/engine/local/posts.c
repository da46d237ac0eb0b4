/* Reads the members' posts of a call. Each field is copied once, so a member cannot change what was checked.
 */
#include "daemon/engine/local/posts.h"

#include "proto/local/pairs.h"

/* One member's post, being read. */
struct post {
    const struct board *board;
    uint32_t member;
    uint64_t number;
    const volatile struct slot *slot;
    const struct signature *signature;
    struct member_state *own;
};

static uint8_t *resolve(const struct post *post, place where, size_t bytes, struct region **held)
{
    return post->own->regions ? regions_resolve(post->own->regions, where, bytes, held) : NULL;
}

static enum fault copy_table(const struct post *post)
{
    const uint32_t size = post->board->facts.size;
    const size_t bytes = (size_t)SIDES * size * sizeof(struct extent);
    const place where = post->slot->variety.table;
    struct region *held = NULL;

    if (!post->own->table && !(post->own->table = malloc(bytes)))
        return FAULT_RESOURCES;
    const void *table = where != PLACE_BOARD ? (const void *)resolve(post, where, bytes, &held)
                        : blocks_fit_windows(size)
                            ? board_seat(post->board, post->member)->tables[post->number % 2]
                            : NULL;
    if (table)
        memcpy(post->own->table, table, bytes);
    region_put(held);
    return table ? FAULT_NONE : FAULT_RESOURCES;
}

/* Returns how far the side reaches in its buffer, or UINT64_MAX. */
static uint64_t read_blocks(const struct post *post, enum side side)
{
    const struct collective_info *info = signature_info(post->signature);
    const uint32_t size = post->board->facts.size;
    const size_t element_bytes = types[post->signature->type].size;
    struct blocks *blocks = &post->own->sides[side].blocks;

    *blocks = blocks_of_side(post->signature, side, post->board->members[post->member].rank, size);
    if (!info->varied || !blocks->number)
        return blocks->total * element_bytes;
    if (info->sides[side].per_rank)
        blocks->extents = post->own->table + (size_t)side * size;
    else
        blocks->each = post->slot->variety.totals[side];
    return blocks_measure(blocks, element_bytes);
}

static bool make_room(struct member_side *data)
{
    const uint32_t wanted = side_distinct_blocks(data).number;
    if (wanted <= data->room)
        return true;
    free(data->strips);
    data->strips = calloc(wanted, sizeof(*data->strips));
    data->room = data->strips ? wanted : 0;
    return data->strips;
}

static enum fault read_side(const struct post *post, enum side side)
{
    const struct collective_info *info = signature_info(post->signature);
    struct member_side *data = &post->own->sides[side];
    const uint64_t reach = read_blocks(post, side);
    const place where = post->slot->places[side];
    const bool declined = side == OUTPUT && info->sides[INPUT].who == WHO_ROOT && post->slot->declines;

    data->buffer = NULL;
    data->reach = reach;
    data->on_board = reach && !declined && where == PLACE_BOARD;
    if (reach == UINT64_MAX)
        return FAULT_COUNT;
    if (info->family != FAMILY_VECTOR &&
        (!make_room(data) || (data->on_board && !blocks_fit_windows(post->board->facts.size))))
        return FAULT_RESOURCES;
    if (!reach || declined || data->on_board)
        return FAULT_NONE;

    data->buffer = resolve(post, where, reach, &data->region);
    return data->buffer ? FAULT_NONE : side == INPUT ? FAULT_INPUT_OVERRUN : FAULT_OUTPUT_OVERRUN;
}

static bool has_table(const struct post *post)
{
    const struct collective_info *info = signature_info(post->signature);
    const enum side side = info->sides[INPUT].per_rank ? INPUT : OUTPUT;
    return info->varied && signature_involves(post->signature, side, post->board->members[post->member].rank);
}

static enum fault read_post(struct members *members, const struct post *post)
{
    const struct member_side *sides = post->own->sides;
    enum fault fault = has_table(post) ? copy_table(post) : FAULT_NONE;
    for (enum side side = INPUT; side < SIDES && !fault; side++)
        fault = read_side(post, side);

    members->call.inputs[post->member] = sides[INPUT].buffer;
    members->has_window_readers |= sides[OUTPUT].on_board;
    members->uses_windows |= sides[INPUT].on_board || sides[OUTPUT].on_board;
    return fault;
}

static void choose_arithmetic(struct members *members, uint64_t number, const struct signature *signature)
{
    struct local_call *call = &members->call;
    const bool among_nodes = members->board->facts.nodes > 1;

    local_call_begin(call, number, signature);
    members->labour = among_nodes ? local_labour(call) : LABOUR_DAEMON;
    members->combine = members->finish = (struct reduction){0};
    if (!among_nodes || !signature_info(signature)->reduces)
        return;

    const struct kernel_set *kernels = kernel_set_fastest();
    members->combine = reduction_of(kernels, signature->type, signature->op, STAGE_COMBINE, local_mean(call));
    if (signature->op == OP_AVG)
        members->finish = reduction_of(kernels, signature->type, OP_AVG, STAGE_FINISH, local_mean(call));
}

struct verdict posts_read(struct members *members, uint64_t number)
{
    const struct board *board = members->board;
    struct verdict verdict = {0};

    members->uses_windows = members->has_window_readers = members->confirmed = false;
    members->all_block = true;
    members->read = 0;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        struct witness witness = board_witness(board, member, number);
        const struct post post = {board,
                                  member,
                                  number,
                                  board_slot(board, member, number),
                                  &witness.signature,
                                  &members->each[member]};
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler may read the slot again for the copy */
        witness.signature = signature_checked(witness.signature, board->facts.size);
        post.own->signals = post.slot->signals;
        members->all_block &= post.slot->blocks;
        if (!witness.signature.fault)
            witness.signature.fault = read_post(members, &post);
        verdict_add(&verdict, &witness);
    }
    if (verdict_agreed(&verdict))
        choose_arithmetic(members, number, &verdict.common.signature);
    return verdict;
}

static uint64_t largest_to_a_node(const struct members *members)
{
    const struct roster *roster = &members->roster;
    uint64_t largest = 0;

    for (uint32_t node = 0; node < roster->nodes; node++) {
        uint64_t total = 0;
        for (uint32_t member = 0; member < members->board->facts.members && node != roster->self; member++)
            for (uint32_t at = roster->starts[node]; at < roster->starts[node + 1]; at++)
                total += blocks_at(&members->each[member].sides[INPUT].blocks, roster->ranks[at]).count;
        largest = MAX(largest, total);
    }
    return largest;
}

struct tally posts_tally(const struct members *members, uint64_t salt)
{
    const struct board *board = members->board;
    const struct signature *signature = &members->call.signature;
    struct tally tally = {0};
    uint64_t totals[SIDES] = {0};

    for (uint32_t member = 0; member < board->facts.members; member++) {
        struct blocks blocks[SIDES];
        posts_blocks(members, member, blocks);
        tally.checksum +=
            pairs_checksum(signature, board->members[member].rank, board->facts.size, blocks, salt);
        for (enum side side = INPUT; side < SIDES; side++) {
            tally.size = MAX(tally.size, blocks[side].total);
            totals[side] += blocks[side].total;
        }
        for (uint32_t i = 0; i < blocks[INPUT].number; i++) {
            tally.block = MAX(tally.block, blocks_at(&blocks[INPUT], i).count);
        }
    }

    const bool pairs = signature_info(signature)->family == FAMILY_PAIRS;
    tally.volume = pairs ? MAX(totals[INPUT], totals[OUTPUT]) : tally.size;
    tally.largest = pairs ? largest_to_a_node(members) : 0;
    return tally;
}
