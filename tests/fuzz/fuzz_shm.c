/* Fuzzes what members write to their shared segments and regions, before a call and during one. */
#include "daemon/engine/op/runner.h"
#include "daemon/resource/region.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/testbed.h"
#include "tests/fuzz/wrap.h"

#define STEPS_MAX 16

/* Whether a data thread's turn also ends after each step of a runner, and while the runner reads the
 * posts. */
static bool stepping;

WRAP(bool, runner_progress, struct runner *runner)
{
    const bool moved = __real_runner_progress(runner);
    if (stepping && moved)
        fiber_preempt();
    return moved;
}

WRAP(uint8_t *, regions_resolve, struct regions *regions, place where, size_t bytes, struct region **held)
{
    if (stepping)
        fiber_preempt();
    return __real_regions_resolve(regions, where, bytes, held);
}

static void step(void)
{
    calls_ring();
    stepping = true;
    fibers_run(1 + input_below(STEPS_MAX));
    stepping = false;
}

static void run(void)
{
    calls_ring();
    fake_clients_poll();
}

struct patch {
    void *bytes;
    size_t size;
};

/* Of the latest call, or of one near it. */
static struct patch choose_patch(const struct fake_member *fake_member)
{
    const struct group_shm *shm = &fake_member->shm;
    const uint64_t call = fake_member->posted + (input_one_in(4) ? input_below(4) - UINT64_C(2) : 0);
    struct member_area *member_area = shm_member_area(shm, fake_member->member);
    struct slot *slot = shm_slot(shm, fake_member->member, call);
    uint8_t *tail = (uint8_t *)shm_member_area(shm, shm->header.members);

    const struct patch patches[] = {
        {slot, offsetof(struct slot, vcoll_info) + sizeof(slot->vcoll_info)},
        {&slot->signature, sizeof(slot->signature)},
        {slot->places, sizeof(slot->places)},
        {&slot->vcoll_info, sizeof(slot->vcoll_info)},
        {member_area->tables[call % 2], (size_t)SIDES * shm->header.size * sizeof(struct extent)},
        {&member_area->progress, offsetof(struct progress, fragments) + sizeof(uint64_t)},
        {&member_area->retired, sizeof(member_area->retired)},
        {member_area, offsetof(struct member_area, progress)},
        {&member_area->call_stats, sizeof(member_area->call_stats)},
        {&member_area->trace_ring, offsetof(struct trace_ring, entries[2])},
        {&shm->shared->progress, sizeof(struct progress)},
        {shm_completion(shm, call), sizeof(struct completion)},
        {shm->shared, offsetof(struct shm_layout, completions)},
        {tail, (size_t)((uint8_t *)shm->shared + shm->bytes - tail)},
    };
    return INPUT_AMONG(patches);
}

static void scribble(void)
{
    const struct fake_member *fake_member = fake_member_choose();
    if (!fake_member)
        return;

    const struct patch patch = choose_patch(fake_member);
    if (input_one_in(16))
        memset(patch.bytes, (int)input_below(256), patch.size);
    else
        input_scribble(patch.bytes, patch.size);
}

/* A bad signature passes the agreement if all members post it. */
static void scribble_alike(void)
{
    const struct fake_member *chosen = fake_member_choose();
    if (!chosen)
        return;

    struct signature *told = &shm_slot(&chosen->shm, chosen->member, chosen->posted)->signature;
    input_scribble(told, sizeof(*told));
    for (uint32_t member = 0; member < chosen->shm.header.members; member++)
        shm_slot(&chosen->shm, member, chosen->posted)->signature = *told;
}

static void scribble_on_region(void)
{
    const struct fake_member *fake_member = fake_member_choose();
    uint8_t table[TABLE_BYTES];
    if (!fake_member || !fake_member->client->open)
        return;

    const off_t at = (fake_member - fake_members) * (off_t)sizeof(table);
    REQUIRE(pread(fake_member->client->region, table, sizeof(table), at) == sizeof(table));
    input_scribble(table, (size_t)SIDES * fake_member->shm.header.size * sizeof(struct extent));
    REQUIRE(pwrite(fake_member->client->region, table, sizeof(table), at) == sizeof(table));
}

/* So that a buffer ends just inside or outside its region. */
static void move_to_edge(void)
{
    const struct fake_member *fake_member = fake_member_choose();
    if (!fake_member)
        return;

    struct slot *slot = shm_slot(&fake_member->shm, fake_member->member, fake_member->posted);
    const uint64_t bytes = slot->signature.count * types[slot->signature.type % TYPE_COUNT].size;
    const uint64_t blocks = input_one_in(2) ? fake_member->shm.header.size : 1;
    const place end = ((place)REGION_ID << PLACE_OFFSET_BITS) + REGION_BYTES;
    const enum side side = input_below(SIDES);
    slot->places[side] = end - blocks * bytes + input_below(3) - 1;
}

static void drop_region(void)
{
    Pb__Region region = PB__REGION__INIT;
    region.id = REGION_ID;
    fake_client_request(fake_client_choose(), PB__REQUEST__KIND_DROP_REGION, &region, -1);
}

static void post_and_scribble(void)
{
    static operation *const lies[] = {scribble, scribble, scribble_alike, scribble_on_region, move_to_edge};

    calls_post();
    if (input_one_in(2))
        step();
    for (uint32_t count = 1 + input_below(3); count > 0; count--)
        INPUT_AMONG(lies)();
    run();
}

/* Makes the main thread read the shared segments, by sending every request that has no arguments, and an
 * inquiry. */
static void inspect(void)
{
    const ProtobufCMessageDescriptor *type = &pb__request__descriptor;
    for (const ProtobufCFieldDescriptor *kind = type->fields; kind < type->fields + type->n_fields; kind++)
        if (kind->descriptor == &pb__empty__descriptor)
            fake_client_request(fake_client_get(FAKE_CLIENT_ROOT), kind->id, &(Pb__Empty)PB__EMPTY__INIT, -1);
    fake_clients_inquire();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static operation *const operations[] = {
        calls_run,
        calls_run,
        post_and_scribble,
        post_and_scribble,
        post_and_scribble,
        post_and_scribble,
        calls_post,
        calls_retire,
        scribble,
        scribble,
        step,
        run,
        drop_region,
        inspect,
        fake_clients_request,
        fake_clients_lose_one,
        testbed_wait,
        fake_clients_time_out,
        fake_clients_shrink,
        fake_clients_form_group,
    };

    input_open(bytes, size);
    testbed_open(1);
    fake_clients_form_group();
    input_run(operations, LENGTH(operations));
    testbed_close();
    return 0;
}
