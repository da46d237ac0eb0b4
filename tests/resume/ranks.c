/* The simulation's ranks, and the calls that they make. */
#include <sys/mman.h>

#include "proto/base/memfd.h"
#include "proto/local/pairs.h"
#include "tests/resume/world.h"

#define REGION_ID 1
#define REGION_BYTES ((size_t)SIM_RANKS_MAX * SIM_SETS * SIDES * SIM_BUFFER_BYTES)
/* Room for the extents of a v form, at the end of its output's buffer. */
#define TABLE_BYTES (4 * KIB)

static uint8_t *region;

struct regions *ranks_regions(void)
{
    static struct accounts accounts;
    static struct regions *regions;
    if (regions)
        return regions;

    int fd = memfd_sealed("simulated", REGION_BYTES);
    regions = regions_new(account_get(&accounts, 0));
    if (memfd_map(fd, REGION_BYTES, (void **)&region) < 0 ||
        regions_add(regions, REGION_ID, &fd, &(enum resource){0}) < 0)
        sim_fail("cannot make the region");
    return regions;
}

/* Small calls come in long series, so that nodes get far ahead of one another. Some series have only sums
 * that are larger than a window, since those have the most state. */
void calls_draw(uint64_t *state)
{
    static const size_t sizes[] = {8, 8, 200, 5 * KIB, 40 * KIB, 150 * KIB, 400 * KIB, 700 * KIB, 1500 * KIB};
    const bool is_small = sim_draw(state, 4) == 0, is_large = !is_small && sim_draw(state, 5) == 0;

    world.call_count = is_small ? SIM_CALLS_MAX : is_large ? 3 : 8;
    for (struct sim_call *call = world.calls; call < world.calls + world.call_count; call++) {
        *call = (struct sim_call){is_large ? COLLECTIVE_ALLREDUCE : sim_draw(state, COLLECTIVE_COUNT),
                                  TYPE_FLOAT32, OP_SUM, sim_draw(state, world.rank_count), .odd_rank = -1};
        const struct collective_info *info = &collectives[call->collective];
        const bool has_blocks = info->sides[INPUT].per_rank || info->sides[OUTPUT].per_rank;
        const size_t bytes =
            sizes[is_large ? LENGTH(sizes) - 1 : sim_draw(state, is_small ? 4 : LENGTH(sizes))];

        if (info->reduces && sim_draw(state, 6) == 0) {
            call->type = TYPE_BFLOAT16;
            call->op = OP_AVG;
        }
        call->count =
            MAX(bytes / types[call->type].size / (has_blocks ? world.rank_count : 1), 2) - sim_draw(state, 2);
        call->seed = sim_draw(state, UINT64_MAX);
        if (sim_draw(state, 12) == 0 && collective_has_data(call->collective))
            call->odd_rank = (int)sim_draw(state, world.rank_count);
    }
}

void rank_open(struct sim_rank *rank, struct sim_node *node, uint32_t number, uint32_t member)
{
    *rank = (struct sim_rank){.node = node, .rank = number, .work.member = member};
    if (local_call_open(&rank->work.call, &node->shm) < 0 || member_work_reserve(&rank->work) < 0)
        sim_fail("out of memory");
}

void rank_close(struct sim_rank *rank)
{
    member_work_close(&rank->work);
}

/* The count of a v form's block between two ranks. In all but an alltoall, only one of them matters. */
static uint64_t count_between(const struct sim_call *call, uint32_t sender, uint32_t receiver)
{
    const struct collective_info *info = &collectives[call->collective];
    uint64_t state = call->seed + (info->sides[OUTPUT].per_rank ? sender : 0) +
                     64 * (uint64_t)(info->sides[INPUT].per_rank ? receiver : 0);
    return sim_draw(&state, call->count + 1);
}

static void lay_out(struct sim_request *request, const struct sim_call *call, uint32_t rank, enum side side)
{
    struct blocks *blocks = &request->blocks[side];
    const uint64_t error = (int)rank == call->odd_rank && side == INPUT;

    *blocks = blocks_of_side(&request->signature, side, rank, world.rank_count);
    if (!collectives[call->collective].varied || !blocks->number)
        return;
    if (!collectives[call->collective].sides[side].per_rank) {
        blocks->each = blocks->total = count_between(call, rank, rank) + error;
        return;
    }
    blocks->extents = request->extents[side];
    blocks->total = 0;
    for (uint32_t peer = 0; peer < world.rank_count; blocks->total += request->extents[side][peer++].count)
        request->extents[side][peer] = (struct extent){
            blocks->total,
            (side == INPUT ? count_between(call, rank, peer) : count_between(call, peer, rank)) + error};
}

static size_t bytes_of(const struct sim_request *request, enum side side)
{
    return request->blocks[side].total * types[request->signature.type].size;
}

/* Values of like size with random low bits, so that any other order of summing shows in the result. */
static void fill(uint8_t *buffer, size_t bytes, uint64_t seed)
{
    uint32_t *words = (uint32_t *)buffer, value = (uint32_t)sim_draw(&seed, UINT32_MAX);
    for (size_t i = 0; i < howmany(bytes, sizeof(*words)); i++, value += 0x9e3779b9)
        words[i] = (value & 0x007f007f) | 0x3f803f80;
}

static uint64_t hash_bytes(const uint8_t *data, size_t bytes)
{
    uint64_t hash = 1;
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, data + at, MIN(sizeof(word), bytes - at));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + (hash >> 29);
    }
    return hash;
}

static place place_of(const uint8_t *address)
{
    return (place)REGION_ID << PLACE_OFFSET_BITS | (place)(address - region);
}

static void write_table(const struct sim_rank *rank, const struct sim_request *request, uint8_t *room,
                        struct slot *slot)
{
    struct extent *table =
        request->in_regions ? (struct extent *)room
                            : shm_member_area(&rank->node->shm, rank->work.member)->tables[rank->posted % 2];

    for (enum side side = INPUT; side < SIDES; side++)
        memcpy(table + (size_t)side * world.rank_count, request->extents[side],
               world.rank_count * sizeof(*table));
    slot->vcoll_info = (struct vcoll_info){
        {request->blocks[INPUT].total, request->blocks[OUTPUT].total},
        pairs_checksum(&request->signature, rank->rank, world.rank_count, request->blocks, 0),
        request->in_regions ? place_of(room) : PLACE_SHM};
}

static void stage_input(const struct sim_rank *rank, const struct sim_request *request)
{
    const struct group_shm *shm = &rank->node->shm;
    const size_t bytes = bytes_of(request, INPUT);
    const struct shm_buffer staged =
        shm_input_buffer(shm, rank->work.member, rank->posted, &request->signature, bytes);

    if (signature_info(&request->signature)->family == FAMILY_VECTOR)
        member_copy_in_first(shm, rank->work.member, rank->posted, bytes, request->buffers[INPUT]);
    else if (!staged.windowed)
        memcpy(staged.start, request->buffers[INPUT], bytes);
}

/* A call on regions does not block. Any other blocks, and streams its buffers through the windows. Half of
 * the calls have all their ranks do that, since only then do ranks lend their cores. */
static bool uses_regions(const struct sim_call *call, uint32_t rank)
{
    return call->seed % 2 && call->seed >> (8 + rank) & 1;
}

static bool is_in_place(const struct sim_call *call, uint32_t rank)
{
    const struct collective_info *info = &collectives[call->collective];
    return (info->reduces || info->family == FAMILY_ALLTOALL) && !info->varied &&
           call->seed >> (32 + rank) & 1;
}

static void post(struct sim_rank *rank)
{
    const struct sim_call *call = &world.calls[rank->posted++];
    const struct collective_info *info = &collectives[call->collective];
    const struct group_shm *shm = &rank->node->shm;
    struct sim_request *request = &rank->requests[rank->posted % SIM_SETS];
    struct slot *slot = shm_slot(shm, rank->work.member, rank->posted);
    uint8_t *own =
        region + ((size_t)rank->rank * SIM_SETS + rank->posted % SIM_SETS) * SIDES * SIM_BUFFER_BYTES;
    const uint64_t count = info->varied || !collective_has_data(call->collective)
                               ? 0
                               : call->count + ((int)rank->rank == call->odd_rank);

    *request = (struct sim_request){
        signature_make(call->collective, count, call->type, call->op, (int)call->root, world.rank_count),
        .in_regions = uses_regions(call, rank->rank)};
    request->path = path_choose(&shm->header, &request->signature, &(struct call_style){0});
    for (enum side side = INPUT; side < SIDES; side++) {
        lay_out(request, call, rank->rank, side);
        if (bytes_of(request, side))
            request->buffers[side] =
                own + (side == OUTPUT && !is_in_place(call, rank->rank) ? SIM_BUFFER_BYTES : 0);
    }
    if (request->buffers[OUTPUT])
        memset(request->buffers[OUTPUT], 0xee, bytes_of(request, OUTPUT));
    fill(own, bytes_of(request, INPUT), call->seed + rank->rank);

    *slot = (struct slot){.signature = request->signature,
                          .blocks = !request->in_regions,
                          .needs_daemon = request->in_regions || shm->header.nodes == 1,
                          .overwrites_input = !request->in_regions && is_in_place(call, rank->rank) &&
                                              request->buffers[OUTPUT]};
    for (enum side side = INPUT; side < SIDES; side++)
        slot->places[side] =
            request->in_regions && request->buffers[side] ? place_of(request->buffers[side]) : PLACE_SHM;
    if (request->buffers[INPUT] && !request->in_regions)
        stage_input(rank, request);
    if (info->varied)
        write_table(rank, request, own + SIDES * SIM_BUFFER_BYTES - TABLE_BYTES, slot);
    store_release(&slot->call, rank->posted);
}

/* As client/lib/op/progress.c does. */
static bool begin(struct sim_rank *rank, struct sim_request *request, uint64_t number)
{
    const struct group_shm *shm = &rank->node->shm;
    enum reduce_mode mode = request->path.reduce_mode;

    if (request->path.lending) {
        if (shm_first_absent(shm, number, 0) < shm->header.members)
            return false;
        const struct sig_check sig_check = shm_check_signatures(shm, number);
        if (shm_call_needs_daemon(shm, number) || !sig_check_agreed(&sig_check))
            mode = REDUCE_BY_DAEMON;
    }
    local_call_begin(&rank->work.call, number, &request->signature);
    member_begin(&rank->work, mode, request->in_regions ? NULL : request->buffers[INPUT],
                 request->in_regions ? NULL : request->buffers[OUTPUT], request->blocks);
    return request->has_begun = true;
}

/* The program reuses both buffers at once. */
static void retire(struct sim_rank *rank, const struct sim_request *request,
                   const struct completion *completion)
{
    const struct sig_sample *odd = &completion->sig_check.odd;

    rank->results[rank->retired++] = completion->agreed
                                         ? hash_bytes(request->buffers[OUTPUT], bytes_of(request, OUTPUT))
                                         : odd->signature.count << 8 | odd->rank;
    for (enum side side = INPUT; side < SIDES; side++)
        if (request->buffers[side])
            memset(request->buffers[side], 0xdd, bytes_of(request, side));
    member_end(&rank->work);
    store_release(&shm_member_area(&rank->node->shm, rank->work.member)->retired, rank->retired);
}

static bool advance(struct sim_rank *rank)
{
    const uint64_t number = rank->retired + 1;
    struct sim_request *request = &rank->requests[number % SIM_SETS];
    const struct completion *completion = shm_completion(&rank->node->shm, number);
    if (!request->has_begun)
        return begin(rank, request, number);

    const bool moved = member_step(&rank->work);
    if (load_acquire(&completion->call) != number || (completion->agreed && !member_is_done(&rank->work)))
        return moved;
    retire(rank, request, completion);
    return true;
}

/* A blocking call waits for the earlier ones, since it shares their cells. */
static bool may_post(const struct sim_rank *rank)
{
    if (rank->posted == world.call_count || rank->posted - rank->retired == SIM_SETS)
        return false;
    return rank->posted == rank->retired || (rank->requests[rank->posted % SIM_SETS].in_regions &&
                                             uses_regions(&world.calls[rank->posted], rank->rank));
}

bool rank_step(struct sim_rank *rank)
{
    if (shm_has_failed(&rank->node->shm, rank->retired + 1) && rank->retired < world.call_count)
        sim_fail("call %llu has failed on rank %u", (unsigned long long)rank->retired + 1, rank->rank);
    if (!may_post(rank))
        return rank->retired < rank->posted && advance(rank);
    post(rank);
    return true;
}
