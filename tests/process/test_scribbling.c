/* Members that write garbage to their shared segment harm only their own group. $SEED and $ROUNDS vary the
 * garbage. */
#include <sys/mman.h>

#include "proto/base/memfd.h"
#include "proto/shm/group_shm.h"
#include "tests/harness/reference.h"
#include "tests/harness/sample.h"

#define RANKS_MAX 9
/* A scribbler's one region holds its table, its input and its output, in that order. */
#define REGION_BYTES MIB
#define REGION ((place)1 << PLACE_OFFSET_BITS)
#define BUFFER_BYTES_MAX (400 * KIB)
/* The largest count of uint32 in a buffer. */
#define COUNT_MAX (CALL_BYTES_MAX / sizeof(uint32_t))

/* A member that speaks to its daemon without the library. */
struct scribbler {
    const struct rank *rank;
    struct channel channel;
    struct group_shm shm;
    int doorbell;
    uint32_t handle, member;
    struct extent *region;
    uint64_t state;
};

/* A post, before it goes on the shared segment. */
struct prepared_post {
    struct slot slot;
    struct extent table[SIDES * RANKS_MAX];
};

static void scribbler_join(struct scribbler *self)
{
    CLEANUP(close) int shm_fd = -1, sealed = memfd_sealed("sealed", REGION_BYTES);
    Pb__Region region = PB__REGION__INIT;
    region.id = 1;
    Pb__Join join = PB__JOIN__INIT;
    join.name = self->rank->job->name;
    join.rank = (uint32_t)self->rank->rank;
    join.size = (uint32_t)self->rank->size;
    join.timeout_ms = TEST_TIMEOUT / MILLISECOND;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_JOIN;
    request.join = &join;

    node_connect(0, &self->channel);
    CHECK(!channel_request(&self->channel, PB__REQUEST__KIND_ATTACH, NULL, -1, &self->doorbell));
    CHECK(!channel_request(&self->channel, PB__REQUEST__KIND_ADD_REGION, &region, sealed, NULL));
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&self->channel, &request, -1, &shm_fd);
    CHECK(reply && !reply->result && shm_attach(&self->shm, shm_fd) == 0);
    self->handle = reply->joined->handle;
    self->member = reply->joined->member;
    self->region = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, sealed, 0);
    CHECK(self->region != MAP_FAILED);
}

/* The call that all ranks mean to make. */
static struct call_spec draw_spec(const struct rank *rank, uint64_t *state)
{
    const enum function function = random_below(state, FUNCTIONS);
    const size_t most = BUFFER_BYTES_MAX / sizeof(uint32_t) / (size_t)rank->size;
    const size_t count = random_below(state, (most >> random_below(state, 16)) + 2);
    const int root = (int)random_below(state, (size_t)rank->size);
    return (struct call_spec){function, count, root, .sparse = random_below(state, 4) == 0};
}

/* Builds a post like the one that the library would write for the call. */
static struct prepared_post prepare_post(struct scribbler *self, struct call_spec spec, bool on_shm)
{
    const struct rank *rank = self->rank;
    const struct function_info *info = &functions[spec.function];
    CLEANUP(sample_free) struct sample *sample = sample_new(spec, rank->rank, rank->size, false);
    struct prepared_post prepared = {.slot.needs_daemon = !on_shm};

    prepared.slot.signature = signature_make(
        collective_find(info->name), function_has_data(spec.function) && !info->varies ? spec.count : 0,
        function_has_data(spec.function) ? TYPE_UINT32 : 0, OP_SUM,
        function_has_root(spec.function) ? spec.root : 0, (uint32_t)rank->size);
    for (enum side side = INPUT; side < SIDES; side++) {
        const struct sample_end *end = &sample->ends[side == INPUT ? SRC : DST];
        for (int block = 0; block < end->blocks; block++) {
            prepared.table[side * rank->size + block] =
                (struct extent){end->offsets[block], end->counts[block]};
            prepared.slot.vcoll_info.totals[side] += end->counts[block];
        }
        if (!on_shm && random_below(&self->state, 3))
            prepared.slot.places[side] = REGION + 4 * KIB + side * REGION_BYTES / 2;
    }
    prepared.slot.vcoll_info.table = !on_shm && random_below(&self->state, 2) ? REGION : PLACE_SHM;
    return prepared;
}

/* Returns a number near `old`, or a boundary value. None is both valid and so large that a call would never
 * end. */
static uint64_t draw_number(uint64_t old, uint64_t *state)
{
    const uint64_t bits = random_next(state);
    const uint64_t numbers[] = {
        0,
        old + 1,
        old - 1,
        bits % 100,
        bits % REGION_BYTES,
        REGION_BYTES / 4,
        CALL_BYTES_MAX + 1,
        (uint64_t)1 << 62,
        (uint64_t)1 << 63,
        UINT64_MAX - bits % 100,
        bits | (uint64_t)1 << 50,
    };
    return numbers[random_below(state, LENGTH(numbers))];
}

static place draw_place(uint64_t *state)
{
    const uint64_t bits = random_next(state);
    const place places[] = {
        PLACE_SHM,
        REGION + bits % REGION_BYTES,
        REGION + REGION_BYTES - bits % 200,
        2 * REGION - bits % 9,
        bits % REGION_BYTES,
        bits,
    };
    return places[random_below(state, LENGTH(places))];
}

/* Changes any byte of a signature, except those that would make its count huge but still valid. */
static void corrupt_signature(struct signature *signature, uint64_t *state)
{
    const size_t byte = (6 + random_below(state, sizeof(*signature) - 4)) % sizeof(*signature);
    ((uint8_t *)signature)[byte] = (uint8_t)random_below(state, random_below(state, 2) ? 32 : 256);
}

static void corrupt(struct scribbler *self, struct slot *slot, struct extent *table)
{
    uint64_t *state = &self->state;
    const size_t size = (size_t)self->rank->size, own = (size_t)self->rank->rank;
    const enum side side = random_below(state, SIDES);
    struct extent *extent = &table[random_below(state, SIDES * size)];
    uint64_t *const numbers[] = {&extent->offset, &extent->count, &slot->vcoll_info.totals[side],
                                 &slot->vcoll_info.checksum};
    const size_t choice = random_below(state, LENGTH(numbers) + 6);

    if (choice < LENGTH(numbers))
        *numbers[choice] = draw_number(*numbers[choice], state);
    else if (choice < LENGTH(numbers) + 2)
        *(random_below(state, 3) ? &slot->places[side] : &slot->vcoll_info.table) = draw_place(state);
    else if (choice == LENGTH(numbers) + 2)
        corrupt_signature(&slot->signature, state);
    else if (choice == LENGTH(numbers) + 3 && side == INPUT)
        slot->signals = random_next(state) & 1;
    else if (choice == LENGTH(numbers) + 3)
        slot->no_output = random_next(state) & 1;
    else /* No other rank can contradict it on what it sends to itself. */
        slot->vcoll_info.totals[INPUT] = slot->vcoll_info.totals[OUTPUT] = table[own].count =
            table[size + own].count = draw_number(table[own].count, state);
}

/* Its progress counters say that it has copied everything in and out, so the daemon never waits for it. */
static void post(const struct scribbler *self, uint64_t call, const struct prepared_post *prepared)
{
    struct member_area *member_area = shm_member_area(&self->shm, self->member);
    struct slot *slot = shm_slot(&self->shm, self->member, call);

    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        member_area->progress.marks[mark] = UINT64_MAX;
    member_area->progress.call = call;
    memcpy(member_area->tables[call % 2], prepared->table, sizeof(prepared->table));
    memcpy(self->region, prepared->table, sizeof(prepared->table));
    memcpy(&slot->signature, &prepared->slot.signature, sizeof(*slot) - offsetof(struct slot, signature));
    store_release(&slot->call, call);
    CHECK(write(self->doorbell, &self->handle, sizeof(self->handle)) == sizeof(self->handle));
}

static bool is_over(const struct group_shm *shm, uint64_t call)
{
    return shm_first_absent(shm, call, 0) == shm->header.members &&
           (!shm_needs_daemon(shm, call) || load_acquire(&shm_completion(shm, call)->call) == call);
}

/* Returns whether the daemon ran the call. Sometimes the post keeps changing while the daemon reads it. */
static bool scribble(struct scribbler *self, uint64_t call, struct call_spec spec, bool on_shm)
{
    const struct group_shm *shm = &self->shm;
    struct prepared_post prepared = prepare_post(self, spec, on_shm);
    if (random_below(&self->state, shm->header.members) == 0)
        for (size_t slips = random_below(&self->state, 4); slips > 0; slips--)
            corrupt(self, &prepared.slot, prepared.table);
    post(self, call, &prepared);

    const bool keeps_changing = !on_shm && random_below(&self->state, 8 * (size_t)shm->header.members) == 0;
    for (int i = 0; i < 10 && keeps_changing && !usleep(10); i++)
        corrupt(self, shm_slot(shm, self->member, call),
                prepared.slot.vcoll_info.table ? self->region
                                               : shm_member_area(shm, self->member)->tables[call % 2]);

    for (const int64_t until = clock_now() + TEST_TIMEOUT / 4; !is_over(shm, call); usleep(100))
        CHECK(clock_now() < until && !shm_has_failed(shm, call));
    return shm_completion(shm, call)->call == call && shm_completion(shm, call)->agreed;
}

/* Posts a block of nearly 1 TiB from the rank to itself, through its window. The rank does not wait for the
 * end. */
static void start_endless_call(struct scribbler *self, uint64_t call)
{
    struct prepared_post prepared = prepare_post(self, (struct call_spec){ALLTOALLV, .count = 1}, true);
    prepared.slot.needs_daemon = true;
    prepared.table[self->rank->rank].count = prepared.table[self->rank->size + self->rank->rank].count =
        COUNT_MAX - 100;
    post(self, call, &prepared);
}

static uint64_t rounds(void)
{
    return number_from_environment("ROUNDS", 1000);
}

static void be_a_scribbler(const struct rank *rank, uint64_t common)
{
    struct scribbler self = {rank, .state = common * RANKS_MAX + (uint64_t)rank->rank + 1};
    uint64_t run = 0;

    scribbler_join(&self);
    for (uint64_t call = 1; call <= rounds(); call++)
        run += scribble(&self, call, draw_spec(rank, &common), call % 4 == 0);
    CHECK(run > rounds() / 4 && run < rounds() * 9 / 10);

    start_endless_call(&self, rounds() + 1);
    rank->job->count++;
    job_await(rank->job, rank->size + 1);

    memset(shm_member_area(&self.shm, self.member), 0xff, sizeof(struct member_area));
    memset(self.shm.shared, 0xff, sizeof(*self.shm.shared));
    CHECK(write(self.doorbell, &self.handle, sizeof(self.handle)) == sizeof(self.handle));
    shm_detach(&self.shm);
    channel_close(&self.channel);
}

/* Its results may be nonsense, but must stay within its output. */
static void be_a_normal_rank(struct rank *rank, uint64_t common)
{
    CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    for (unsigned call = 1; call <= rounds(); call++) {
        const struct call_mode mode = call_mode_of(call / 4, rank->rank);
        CLEANUP(sample_free)
        struct sample *sample = sample_new(draw_spec(rank, &common), rank->rank, rank->size, mode.shared);
        const uint32_t *past = sample->ends[DST].data + sample->ends[DST].reach, filler = *past;

        const colld_status status = call_and_wait(rank->group, &sample->arguments, mode.blocking);
        CHECK(status == COLLD_OK || (status == COLLD_ERR_MISMATCH && sample_is_untouched(sample)));
        CHECK(*past == filler);
    }
    rank->job->count++;
    const struct call_spec last = {ALLTOALLV, .count = 1};
    CLEANUP(sample_free) struct sample *sample = sample_new(last, rank->rank, rank->size, true);
    CHECK(call_and_wait(rank->group, &sample->arguments, true) != COLLD_ERR_NO_DAEMON);
}

/* The ranks on node 0 are the scribblers. */
static void take_part(struct rank *rank)
{
    const uint64_t seed = number_from_environment("SEED", 0) * 100 + (uint64_t)rank->job->number;
    if (rank->job->nodes[rank->rank] == 0)
        be_a_scribbler(rank, seed);
    else
        be_a_normal_rank(rank, seed);
}

static void call_each_once(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++)
        CHECK_OK(sample_run(rank, (struct call_spec){function, .count = 1000},
                            call_mode_of(function, rank->rank)));
}

/* Another job runs beside the endless call. */
static void run_scribblers(const char *layout)
{
    fprintf(stderr, "layout %s\n", layout);
    struct job *job = job_start_unjoined(layout, take_part, NULL);
    job_await(job, job->size);
    job_finish(job_start("0102", call_each_once, NULL));
    job->count++;
    job_finish(job);
}

TEST(the_daemon_checks_what_it_reads_from_a_shm)
{
    /* The last layout has enough members on a node that the daemon asks them to reduce. */
    const char *const layouts[] = {"0", "000", "01", "1020", "000010000"};
    cluster_start((struct cluster_options){.nodes = 3});
    for (size_t i = 0; i < LENGTH(layouts); i++)
        run_scribblers(layouts[i]);
    job_finish(job_start("012", call_each_once, NULL));
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLUSTER_TEST(the_daemon_checks_what_it_reads_from_a_shm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
