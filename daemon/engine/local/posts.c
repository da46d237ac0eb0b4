/* Reads the members' posts. Each field is copied once, so that a member cannot change it after the check. */
#include "daemon/engine/local/posts.h"

#include "proto/local/pairs.h"

/* One member's post, being read. */
struct post {
    const struct group_shm *shm;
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
    const uint32_t size = post->shm->header.size;
    const size_t bytes = (size_t)SIDES * size * sizeof(struct extent);
    const place where = post->slot->vcoll_info.table;
    struct region *held = NULL;

    if (!post->own->table && !(post->own->table = malloc(bytes)))
        return FAULT_RESOURCES;
    const void *table = where != PLACE_SHM ? (const void *)resolve(post, where, bytes, &held)
                        : blocks_fit_windows(size)
                            ? shm_member_area(post->shm, post->member)->tables[post->number % 2]
                            : NULL;
    if (table)
        memcpy(post->own->table, table, bytes);
    region_put(held);
    return table ? FAULT_NONE : FAULT_RESOURCES;
}

/* Returns the number of bytes of its buffer that the input or output spans, or UINT64_MAX if it is too
 * large. */
static uint64_t read_blocks(const struct post *post, enum side side)
{
    const struct collective_info *info = signature_info(post->signature);
    const uint32_t size = post->shm->header.size;
    const size_t element_bytes = types[post->signature->type].size;
    struct blocks *blocks = &post->own->sides[side].blocks;

    *blocks = blocks_of_side(post->signature, side, post->shm->members[post->member].rank, size);
    if (!info->varied || !blocks->number)
        return blocks->total * element_bytes;
    if (info->sides[side].per_rank)
        blocks->extents = post->own->table + (size_t)side * size;
    else
        blocks->each = post->slot->vcoll_info.totals[side];
    return blocks_measure(blocks, element_bytes);
}

static bool make_room(struct member_side *data)
{
    const uint32_t wanted = side_distinct_blocks(data).number;
    if (wanted <= data->room)
        return true;
    free(data->views);
    data->views = calloc(wanted, sizeof(*data->views));
    data->room = data->views ? wanted : 0;
    return data->views;
}

static enum fault read_side(const struct post *post, enum side side)
{
    const struct collective_info *info = signature_info(post->signature);
    struct member_side *data = &post->own->sides[side];
    const uint64_t reach = read_blocks(post, side);
    /* A blocking member has not given the daemon the region that it lets the other members read. */
    const bool staged_late = side == INPUT && post->slot->blocks && post->slot->read_in_place;
    const place where = staged_late ? PLACE_SHM : post->slot->places[side];
    const bool no_output = side == OUTPUT && info->sides[INPUT].who == WHO_ROOT && post->slot->no_output;

    data->buffer = NULL;
    data->reach = reach;
    data->on_shm = reach && !no_output && where == PLACE_SHM;
    if (reach == UINT64_MAX)
        return FAULT_COUNT;
    if (info->family != FAMILY_VECTOR &&
        (!make_room(data) || (data->on_shm && !blocks_fit_windows(post->shm->header.size))))
        return FAULT_RESOURCES;
    if (!reach || no_output || data->on_shm)
        return FAULT_NONE;

    data->buffer = resolve(post, where, reach, &data->region);
    return data->buffer ? FAULT_NONE : side == INPUT ? FAULT_INPUT_OVERRUN : FAULT_OUTPUT_OVERRUN;
}

static bool has_table(const struct post *post)
{
    const struct collective_info *info = signature_info(post->signature);
    const enum side side = info->sides[INPUT].per_rank ? INPUT : OUTPUT;
    return info->varied && signature_involves(post->signature, side, post->shm->members[post->member].rank);
}

static bool overwrites_input(const struct member_side sides[SIDES])
{
    const uintptr_t input = (uintptr_t)sides[INPUT].buffer, output = (uintptr_t)sides[OUTPUT].buffer;
    return input && output && input < output + sides[OUTPUT].reach && output < input + sides[INPUT].reach;
}

static enum fault read_post(struct members *members, const struct post *post)
{
    const struct member_side *sides = post->own->sides;
    enum fault fault = has_table(post) ? copy_table(post) : FAULT_NONE;
    for (enum side side = INPUT; side < SIDES && !fault; side++)
        fault = read_side(post, side);

    members->call.inputs[post->member] = sides[INPUT].buffer;
    members->has_outputs |= sides[OUTPUT].on_shm || sides[OUTPUT].region;
    members->has_window_readers |= sides[OUTPUT].on_shm;
    /* An input of blocks that fits a cell comes whole with the post. */
    const bool streams =
        sides[INPUT].reach > CELL_BYTES || signature_info(post->signature)->family == FAMILY_VECTOR;
    members->uses_windows |= (sides[INPUT].on_shm && streams) || sides[OUTPUT].on_shm;
    members->uses_regions |= sides[INPUT].region || sides[OUTPUT].region;
    members->in_place |= overwrites_input(sides);
    /* A gather in place only writes its own block's values again. */
    const struct collective_info *info = signature_info(post->signature);
    members->loses_inputs |= (info->reduces || info->family == FAMILY_ALLTOALL) &&
                             (overwrites_input(sides) || post->slot->overwrites_input);
    return fault;
}

static void choose_arithmetic(struct members *members, uint64_t number, const struct signature *signature)
{
    struct local_call *call = &members->call;
    const bool among_nodes = members->shm->header.nodes > 1;

    local_call_begin(call, number, signature);
    const struct path path = path_choose(&members->shm->header, signature, &(struct call_style){0});
    members->reduce_mode = path.reduce_mode;
    members->may_delegate &= path.delegates;
    /* On one node, the daemon sees only the calls that it must do itself. */
    if (!among_nodes ||
        (members->reduce_mode != REDUCE_BY_DAEMON && shm_call_needs_daemon(members->shm, number)))
        members->reduce_mode = REDUCE_BY_DAEMON;
    members->combine = members->finish = (struct reduction){0};
    if (!among_nodes || !signature_info(signature)->reduces)
        return;

    const struct kernel_set *kernels = kernel_set_fastest();
    members->combine = reduction_of(kernels, signature->type, signature->op, STAGE_COMBINE, local_mean(call));
    if (signature->op == OP_AVG)
        members->finish = reduction_of(kernels, signature->type, OP_AVG, STAGE_FINISH, local_mean(call));
}

bool posts_are_staged(const struct group_shm *shm, uint64_t number)
{
    for (uint32_t member = 0; member < shm->header.members; member++) {
        const struct slot *slot = shm_slot(shm, member, number);
        if (slot->blocks && slot->read_in_place &&
            load_acquire(&shm_member_area(shm, member)->staged) < number)
            return !shm_call_needs_daemon(shm, number);
    }
    return true;
}

static void begin_call(struct members *members, bool is_recalled)
{
    members->uses_windows = members->has_window_readers = members->confirmed = members->loses_inputs = false;
    members->has_outputs = members->uses_regions = members->in_place = members->holds_windows = false;
    members->all_block = members->all_detached = members->may_delegate = !is_recalled;
    members->is_recalled = is_recalled;
    members->read = 0;
}

void posts_recall(struct members *members, uint64_t number, const struct sig_check *sig_check)
{
    begin_call(members, true);
    for (uint32_t member = 0; member < members->shm->header.members; member++) {
        for (struct member_side *data = members->each[member].sides;
             data < members->each[member].sides + SIDES; data++) {
            data->blocks = (struct blocks){0};
            data->buffer = NULL;
            data->on_shm = false;
        }
    }
    if (sig_check_agreed(sig_check))
        choose_arithmetic(members, number, &sig_check->common.signature);
}

struct sig_check posts_read(struct members *members, uint64_t number)
{
    const struct group_shm *shm = members->shm;
    struct sig_check sig_check = {0};

    begin_call(members, false);
    for (uint32_t member = 0; member < shm->header.members; member++) {
        struct sig_sample sample = shm_sig_sample(shm, member, number);
        const struct post post = {
            shm, member, number, shm_slot(shm, member, number), &sample.signature, &members->each[member]};
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler may read the slot again for the copy */
        sample.signature = signature_checked(sample.signature, shm->header.size);
        members->all_detached &= post.slot->detached;
        members->all_block &= post.slot->blocks;
        members->may_delegate &= !post.slot->blocks && !post.slot->detached && !post.slot->signals;
        if (!sample.signature.fault)
            sample.signature.fault = read_post(members, &post);
        sig_check_add(&sig_check, &sample);
    }
    if (sig_check_agreed(&sig_check))
        choose_arithmetic(members, number, &sig_check.common.signature);
    return sig_check;
}

static uint64_t largest_to_a_node(const struct members *members)
{
    const struct rank_map *rank_map = &members->rank_map;
    uint64_t largest = 0;

    for (uint32_t node = 0; node < rank_map->nodes; node++) {
        uint64_t total = 0;
        for (uint32_t member = 0; member < members->shm->header.members && node != rank_map->self; member++)
            for (uint32_t at = rank_map->starts[node]; at < rank_map->starts[node + 1]; at++)
                total += blocks_at(&members->each[member].sides[INPUT].blocks, rank_map->ranks[at]).count;
        largest = MAX(largest, total);
    }
    return largest;
}

struct vcoll_totals posts_vcoll_totals(const struct members *members, uint64_t salt)
{
    const struct group_shm *shm = members->shm;
    const struct signature *signature = &members->call.signature;
    struct vcoll_totals totals = {0};
    uint64_t sums[SIDES] = {0};

    for (uint32_t member = 0; member < shm->header.members; member++) {
        struct blocks blocks[SIDES];
        posts_blocks(members, member, blocks);
        totals.checksum +=
            pairs_checksum(signature, shm->members[member].rank, shm->header.size, blocks, salt);
        for (enum side side = INPUT; side < SIDES; side++) {
            totals.size = MAX(totals.size, blocks[side].total);
            sums[side] += blocks[side].total;
        }
        for (uint32_t i = 0; i < blocks[INPUT].number; i++) {
            totals.block = MAX(totals.block, blocks_at(&blocks[INPUT], i).count);
        }
    }

    const bool pairs = signature_info(signature)->family == FAMILY_ALLTOALL;
    totals.volume = pairs ? MAX(sums[INPUT], sums[OUTPUT]) : totals.size;
    totals.largest = pairs ? largest_to_a_node(members) : 0;
    return totals;
}
