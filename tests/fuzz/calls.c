/* Valid posts, as libcolld would write them. */
#include "tests/fuzz/calls.h"

#include "proto/local/blocks.h"
#include "tests/fuzz/fibers.h"

#define BUFFERS_AT (FAKE_MEMBERS_MAX * TABLE_BYTES)
#define BUFFER_BYTES ((REGION_BYTES - BUFFERS_AT) / SIDES)

struct call {
    struct signature signature;
    uint64_t count, spread; /* a block of a v form has `count` elements and a multiple of `spread` */
};

static struct call draw_call(uint32_t size)
{
    static const size_t bytes[] = {32, 0, 64, 1 * KIB, 5 * KIB, 40 * KIB, 70 * KIB, 300 * KIB};
    struct call call = {.signature.collective = input_below(COLLECTIVE_COUNT)};
    struct signature *signature = &call.signature;
    const struct collective_info *info = signature_info(signature);

    signature->type = (TYPE_INT32 + input_below(TYPE_COUNT)) % TYPE_COUNT;
    signature->op = info->reduces ? input_below(OP_COUNT) : 0;
    while (info->reduces && !type_has_op(signature->type, signature->op))
        signature->op = (signature->op + 1) % OP_COUNT;
    if (info->sides[INPUT].who == WHO_ROOT || info->sides[OUTPUT].who == WHO_ROOT)
        signature->root = (int32_t)input_below(size);

    call.count = input_one_in(16) ? input_number() : INPUT_AMONG(bytes) / types[signature->type].size;
    call.spread = info->varied ? input_number() : 0;
    signature->count = info->varied || info->sides[INPUT].who == WHO_NONE ? 0 : call.count;
    return call;
}

static uint64_t block_count(const struct call *call, uint32_t rank, enum side side, uint32_t other)
{
    const bool pairs = signature_info(&call->signature)->family == FAMILY_ALLTOALL;
    const uint32_t sender = side == INPUT ? rank : other, receiver = side == INPUT ? other : rank;
    return call->count + (pairs ? sender + 2 * receiver : other) % 3 * call->spread;
}

static place place_at(size_t offset)
{
    return ((place)REGION_ID << PLACE_OFFSET_BITS) + offset;
}

static void write_vcoll_info(const struct fake_member *fake_member, const struct call *call,
                             struct vcoll_info *vcoll_info, bool on_shm)
{
    const struct group_shm *shm = &fake_member->shm;
    const uint32_t rank = shm->members[fake_member->member].rank, size = shm->header.size;
    const size_t table_at = (size_t)(fake_member - fake_members) * TABLE_BYTES;
    struct extent table[SIDES * RANKS_MAX];

    *vcoll_info = (struct vcoll_info){.table = on_shm ? PLACE_SHM : place_at(table_at)};
    for (enum side side = INPUT; side < SIDES; side++) {
        uint64_t total = 0;
        for (uint32_t other = 0; other < size; total += table[side * size + other++].count)
            table[side * size + other] = (struct extent){total, block_count(call, rank, side, other)};
        vcoll_info->totals[side] = signature_info(&call->signature)->sides[side].per_rank
                                       ? total
                                       : block_count(call, rank, side, rank);
    }

    const size_t bytes = (size_t)SIDES * size * sizeof(*table);
    if (on_shm)
        memcpy(shm_member_area(shm, fake_member->member)->tables[fake_member->posted % 2], table, bytes);
    else if (fake_member->client->open)
        REQUIRE(pwrite(fake_member->client->region, table, bytes, (off_t)table_at) == (ssize_t)bytes);
}

enum post_flags {
    POST_INPUT_ON_SHM = 1 << INPUT,
    POST_OUTPUT_ON_SHM = 1 << OUTPUT,
    POST_TABLE_ON_SHM = 1 << 2,
    POST_BLOCKS = 1 << 3,
    POST_SIGNALS = 1 << 4,
    POST_NO_OUTPUT = 1 << 5,
    POST_LENDING = 1 << 6,
    POST_LAGS = 1 << 7, /* without this, its progress counters say that it has already done all its work */
    POST_FLAGS_END = 1 << 8,
};

static void post(struct fake_member *fake_member, const struct call *call, unsigned flags)
{
    struct slot *slot = shm_slot(&fake_member->shm, fake_member->member, ++fake_member->posted);
    struct progress *progress = &shm_member_area(&fake_member->shm, fake_member->member)->progress;

    slot->signature = call->signature;
    slot->time = (uint64_t)clock_now();
    slot->blocks = !!(flags & POST_BLOCKS);
    slot->signals = !!(flags & POST_SIGNALS);
    slot->no_output = !!(flags & POST_NO_OUTPUT);
    slot->needs_daemon = !(flags & POST_LENDING);
    for (enum side side = INPUT; side < SIDES; side++)
        slot->places[side] = flags >> side & 1 ? PLACE_SHM : place_at(BUFFERS_AT + side * BUFFER_BYTES);
    if (signature_info(&call->signature)->varied)
        write_vcoll_info(fake_member, call, &slot->vcoll_info, flags & POST_TABLE_ON_SHM);

    progress_begin(progress, fake_member->posted, 0);
    for (enum mark mark = 0; mark < MARK_COUNT && !(flags & POST_LAGS); mark++)
        progress->marks[mark] = UINT64_MAX;
    slot->call = fake_member->posted;
}

void calls_post(void)
{
    const struct fake_member *chosen = fake_member_choose();
    if (!chosen)
        return;

    const struct call call = draw_call(chosen->shm.header.size);
    const unsigned flags = input_below(input_one_in(4) ? POST_FLAGS_END : POST_LENDING);
    for (struct fake_member *fake_member = fake_members; fake_member < fake_members + fake_member_count;
         fake_member++) {
        if (!in_same_group(fake_member, chosen))
            continue;
        if (!input_one_in(8)) {
            post(fake_member, &call, flags);
        } else if (!input_one_in(4)) {
            struct call own = call;
            own.count += input_one_in(2);
            post(fake_member, &own, input_below(POST_FLAGS_END));
        }
    }
}

void calls_ring(void)
{
    for (const struct fake_member *fake_member = fake_members; fake_member < fake_members + fake_member_count;
         fake_member++)
        if (shm_daemon_sleep_seq(&fake_member->shm))
            fake_client_ring(fake_member->client, &fake_member->handle, sizeof(fake_member->handle));
}

void calls_retire(void)
{
    const struct fake_member *chosen = fake_member_choose();
    for (const struct fake_member *fake_member = fake_members; fake_member < fake_members + fake_member_count;
         fake_member++)
        if (in_same_group(fake_member, chosen))
            shm_member_area(&fake_member->shm, fake_member->member)->retired = fake_member->posted;
}

void calls_run(void)
{
    calls_post();
    calls_ring();
    fake_clients_poll();
    if (!input_one_in(4))
        calls_retire();
}

void calls_check_service(uint32_t node)
{
    const struct call call = {.signature = {1, 0, COLLECTIVE_ALLREDUCE, TYPE_UINT8, OP_SUM, FAULT_NONE}};
    const uint8_t inputs[] = {40, 2};
    struct fake_member *own = fake_members + fake_member_count;

    for (uint32_t rank = 0; rank < LENGTH(inputs); rank++)
        fake_client_join(fake_client_bystander(node), "bystander", rank, LENGTH(inputs));
    fake_clients_poll();
    REQUIRE(fake_members + fake_member_count == own + LENGTH(inputs));

    for (uint32_t rank = 0; rank < LENGTH(inputs); rank++) {
        shm_slot(&own->shm, own[rank].member, 1)->payload[0] = inputs[rank];
        post(&own[rank], &call, POST_INPUT_ON_SHM | POST_OUTPUT_ON_SHM);
    }
    calls_ring();
    fibers_settle();
    const struct completion *completion = shm_completion(&own->shm, 1);
    REQUIRE(completion->call == 1 && completion->agreed && completion->payload[0] == inputs[0] + inputs[1]);
}
