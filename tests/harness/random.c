/* Makes random calls, and compares every byte in and around their buffers with what should be there. */
#include "tests/harness/draw.h"
#include "tests/harness/inputs.h"
#include "tests/harness/results.h"

#define GUARD_BYTES ((size_t)64)
#define MEMORY_BYTES (EXTENT_BYTES_MAX + MISALIGNMENT_MAX + 2 * GUARD_BYTES)
#define JUNK ((void *)8)
#define JUNK_COUNT 1234567

/* One rank's state. */
struct player {
    const struct rank *rank;
    uint8_t *memory[ENDS][2]; /* heap, shared */
    uint8_t *expected[ENDS];
    uint64_t calls;

    struct drawn_call call;
    const struct drawn_way *way;
    size_t element;
    period inputs[JOB_RANKS_MAX];
    size_t counts[ENDS][JOB_RANKS_MAX], offsets[ENDS][JOB_RANKS_MAX];
};

#define EXPECT(player, condition) ((condition) ? (void)0 : fail_call(player, __LINE__, #condition))

static void fail_call(const struct player *player, int line, const char *condition)
{
    /* The first to fail takes the others with it. */
    if (atomic_fetch_add(&player->rank->job->count, 1) == 0)
        drawn_call_print(&player->call);
    fprintf(stderr, "rank %d is in round %d\n", player->rank->rank, player->call.round);
    rank_fail(__FILE__, line, condition);
}

static uint8_t *buffer_of(const struct player *player, enum end end)
{
    const struct drawn_buffer *buffer = &player->way->ends[end];
    return player->memory[end][buffer->shared] + GUARD_BYTES + buffer->misalignment;
}

/* In place, a reduce_scatter's dst holds its whole input. */
static size_t extent_bytes(const struct player *player, enum end end)
{
    const bool holds_input = player->way->placing != APART && functions[player->call.function].reduces;
    return player->way->ends[holds_input ? SRC : end].extent * player->element;
}

/* A scatter in place leaves the root's block in its src. Every other call in place has only a dst. */
static enum end unused_in_place(enum function function)
{
    return function == SCATTER || function == SCATTERV ? DST : SRC;
}

/* The blocks that one rank gives start at different places in its period. */
static void write_block(const struct player *player, uint8_t *to, size_t count, const uint8_t *from,
                        int block)
{
    const size_t whole = PERIOD * player->element;
    size_t skip = (size_t)block * 37 % PERIOD * player->element;
    for (size_t left = count * player->element; left; skip = 0) {
        const size_t bytes = MIN(left, whole - skip);
        to = mempcpy(to, from + skip, bytes);
        left -= bytes;
    }
}

static void write_inputs(const struct player *player)
{
    const struct drawn_buffer *src = &player->way->ends[SRC], *dst = &player->way->ends[DST];
    const bool in_dst = player->way->placing != APART && unused_in_place(player->call.function) == SRC;
    const int own = player->rank->rank;

    for (int block = 0; block < src->blocks; block++) {
        size_t offset = src->offsets[block];
        if (in_dst && dst->holding == ALL_BLOCKS)
            offset = dst->offsets[src->holding == ALL_BLOCKS ? block : own];
        write_block(player, buffer_of(player, in_dst ? DST : SRC) + offset * player->element,
                    src->counts[block], player->inputs[own], block);
    }
}

/* The ranks from 0 whose inputs are in this rank's result. */
static int terms_of(const struct player *player)
{
    const enum function function = player->call.function;
    return function == SCAN || function == EXSCAN ? player->rank->rank + (function == SCAN)
                                                  : player->call.size;
}

static void expect_outputs(const struct player *player)
{
    const struct drawn_call *call = &player->call;
    const struct drawn_buffer *dst = &player->way->ends[DST];
    const int taken = functions[call->function].at_root[SRC] == ALL_BLOCKS ? player->rank->rank : 0;
    const uint8_t *whole = player->inputs[call->root];
    period reduced;

    if (!terms_of(player) || (player->way->placing == IN_PLACE && unused_in_place(call->function) == DST))
        return;
    if (functions[call->function].reduces) {
        const void *sources[JOB_RANKS_MAX];
        for (int rank = 0; rank < call->size; rank++)
            sources[rank] = player->inputs[rank];
        reference_reduce(call->type, call->op, sources, (size_t)terms_of(player), PERIOD, reduced);
        whole = reduced;
    }
    for (int block = 0; block < dst->blocks; block++)
        write_block(player, player->expected[DST] + GUARD_BYTES + dst->offsets[block] * player->element,
                    dst->counts[block], dst->holding == ALL_BLOCKS ? player->inputs[block] : whole, taken);
}

/* A buffer that the rank does not need is watched for as far as a stray result would reach. */
static size_t watched_bytes(const struct player *player, enum end end)
{
    const enum end like = player->way->ends[end].blocks ? end : ENDS - 1 - end;
    return extent_bytes(player, like) + 2 * GUARD_BYTES;
}

static void fill_buffers(struct player *player, uint64_t *state)
{
    const struct drawn_call *call = &player->call;
    inputs_draw(player->inputs, call->size, call->type, state);
    if (functions[call->function].reduces)
        inputs_make_exact(player->inputs, call->size, call->type, call->op, state);

    /* Each buffer has its own filler, so that a gap which is copied shows. */
    for (enum end end = SRC; end < ENDS; end++)
        memset(buffer_of(player, end) - GUARD_BYTES, 0x80 + 2 * player->rank->rank + (int)end,
               watched_bytes(player, end));
    write_inputs(player);
    for (enum end end = SRC; end < ENDS; end++)
        memcpy(player->expected[end], buffer_of(player, end) - GUARD_BYTES, watched_bytes(player, end));
    expect_outputs(player);
}

static bool is_as_expected(const struct player *player, enum end end)
{
    const uint8_t *got = buffer_of(player, end) - GUARD_BYTES;
    uint8_t *expected = player->expected[end];

    /* As in MPI, what follows the result of a reduce_scatter in place is undefined. */
    const size_t used = GUARD_BYTES + player->way->ends[end].extent * player->element;
    memcpy(expected + used, got + used, GUARD_BYTES + extent_bytes(player, end) - used);
    if (memcmp(got, expected, watched_bytes(player, end)) == 0)
        return true;

    size_t at = 0;
    while (at + 1 < watched_bytes(player, end) && got[at] == expected[at])
        at++;
    fprintf(stderr, "rank %d: byte %td of %s is %#x, not %#x\n", player->rank->rank,
            (ptrdiff_t)(at - GUARD_BYTES), end == SRC ? "src" : "dst", got[at], expected[at]);
    return false;
}

static void pass_end(struct player *player, enum end end, struct call_arguments *arguments)
{
    const struct drawn_buffer *buffer = &player->way->ends[end];
    const bool replaced = player->way->placing == IN_PLACE && end == unused_in_place(player->call.function);
    const bool varies = functions[player->call.function].varies;

    arguments->buffers[end] = buffer_of(player, end);
    arguments->counts[end] = memcpy(player->counts[end], buffer->counts, sizeof(buffer->counts));
    if (buffer->has_offsets)
        arguments->offsets[end] = memcpy(player->offsets[end], buffer->offsets, sizeof(buffer->offsets));
    if (buffer->spare == SPARE_NULL && !extent_bytes(player, end))
        arguments->buffers[end] = NULL;

    /* A reduce_scatterv needs its counts even in place. */
    const bool ignored = !buffer->blocks || (replaced && !functions[player->call.function].reduces);
    if (ignored && buffer->spare != SPARE_SOUND)
        arguments->counts[end] = arguments->offsets[end] = arguments->buffers[end] =
            buffer->spare == SPARE_JUNK ? JUNK : NULL;
    if (replaced)
        arguments->buffers[end] = COLLD_IN_PLACE;
    if (buffer->holding == ONE_BLOCK || (buffer->blocks && !varies))
        arguments->count = ignored && varies && buffer->spare == SPARE_JUNK ? JUNK_COUNT : buffer->counts[0];
}

/* The arrays are the caller's own again as soon as the function returns. */
static colld_status call_or_prepare(struct player *player, colld_request **request, colld_plan **plan)
{
    const struct drawn_call *call = &player->call;
    struct call_arguments arguments = {call->function, .type = call->type, .op = call->op,
                                       .root = call->root};
    pass_end(player, SRC, &arguments);
    pass_end(player, DST, &arguments);
    if (player->way->placing == SAME_POINTER)
        arguments.buffers[SRC] = arguments.buffers[DST];

    const colld_status status = call_function(player->rank->group, &arguments, request, plan);
    memset(player->counts, 0x55, sizeof(player->counts));
    memset(player->offsets, 0x55, sizeof(player->offsets));
    return status;
}

/* Each rank notes how many calls it has entered. */
static bool waited_for_entries(const struct player *player)
{
    const struct drawn_call *call = &player->call;
    for (int other = 0; other < call->size; other++) {
        const bool awaited = call->function == BARRIER ||
                             (call->function == FANIN && player->rank->rank == call->root) ||
                             (call->function == FANOUT && other == call->root);
        if (awaited && __atomic_load_n(&player->rank->job->notes[other], __ATOMIC_SEQ_CST) < player->calls)
            return false;
    }
    return true;
}

static void play_round(struct player *player, uint64_t seed, int round)
{
    const struct rank *rank = player->rank;
    uint64_t state = draw_call(&player->call, rank->size, seed, round);
    player->way = &player->call.ways[rank->rank];
    player->element = reference_size(player->call.type);

    colld_plan *plan = NULL;
    if (player->way->persistent)
        EXPECT(player, call_or_prepare(player, NULL, &plan) == COLLD_OK);
    for (int time = 1; time <= player->call.times; time++) {
        colld_request *request = NULL, **wanted = player->way->blocking ? NULL : &request;
        fill_buffers(player, &state);
        __atomic_store_n(&rank->job->notes[rank->rank], ++player->calls, __ATOMIC_SEQ_CST);
        EXPECT(player,
               (plan ? colld_start(plan, wanted) : call_or_prepare(player, wanted, NULL)) == COLLD_OK);
        if (time == player->call.times)
            colld_plan_free(plan);
        EXPECT(player, !wanted || colld_wait(request, -1) == COLLD_OK);
        EXPECT(player, is_as_expected(player, SRC) && is_as_expected(player, DST));
        EXPECT(player, waited_for_entries(player));
    }
}

void check_random_calls(struct rank *rank)
{
    static struct player player;
    const uint64_t seed = number_from_environment("SEED", rank->job->number);
    const int rounds = (int)number_from_environment("ROUNDS", *(const int *)rank->argument);

    player.rank = rank;
    for (enum end end = SRC; end < ENDS; end++) {
        player.expected[end] = buffer_new(MEMORY_BYTES, false);
        for (int shared = 0; shared < 2; shared++)
            player.memory[end][shared] = buffer_new(MEMORY_BYTES, shared);
    }
    /* So that a call which hangs is printed too. */
    CHECK_OK(colld_set_timeout(rank->group, TEST_TIMEOUT / 2 / MILLISECOND));
    for (int round = 0; round < rounds; round++)
        play_round(&player, seed, round);

    for (enum end end = SRC; end < ENDS; end++) {
        buffer_free(player.expected[end], false);
        for (int shared = 0; shared < 2; shared++)
            buffer_free(player.memory[end][shared], shared);
    }
}
