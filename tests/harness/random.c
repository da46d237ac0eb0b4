/* Makes random calls, and compares every byte in and around their buffers with what should be there. */
#include "tests/harness/draw.h"
#include "tests/harness/inputs.h"
#include "tests/harness/results.h"

#define GUARD_BYTES ((size_t)64)
#define MEMORY_BYTES (EXTENT_BYTES_MAX + MISALIGNMENT_MAX + 2 * GUARD_BYTES)
#define JUNK ((void *)8)
#define JUNK_COUNT 1234567

/* One rank's state. */
struct rank_state {
    const struct rank *rank;
    uint8_t *memory[ENDS][2]; /* heap, shared */
    uint8_t *expected[ENDS];
    uint64_t calls;

    struct drawn_call call;
    const struct drawn_style *style;
    size_t element;
    period inputs[JOB_RANKS_MAX];
    size_t counts[ENDS][JOB_RANKS_MAX], offsets[ENDS][JOB_RANKS_MAX];
};

#define EXPECT(self, condition) ((condition) ? (void)0 : fail_call(self, __LINE__, #condition))

static void fail_call(const struct rank_state *self, int line, const char *condition)
{
    /* One rank's failure makes the others fail too, so only the first prints the call. */
    if (atomic_fetch_add(&self->rank->job->count, 1) == 0)
        drawn_call_print(&self->call);
    fprintf(stderr, "rank %d is in round %d\n", self->rank->rank, self->call.round);
    rank_fail(__FILE__, line, condition);
}

static uint8_t *buffer_of(const struct rank_state *self, enum end end)
{
    const struct drawn_buffer *buffer = &self->style->ends[end];
    return self->memory[end][buffer->shared] + GUARD_BYTES + buffer->misalignment;
}

/* In place, a reduce_scatter's dst holds its whole input. */
static size_t extent_bytes(const struct rank_state *self, enum end end)
{
    const bool holds_input = self->style->aliasing != APART && functions[self->call.function].reduces;
    return self->style->ends[holds_input ? SRC : end].extent * self->element;
}

/* A scatter in place leaves the root's block in its src. Every other call in place has only a dst. */
static enum end unused_in_place(enum function function)
{
    return function == SCATTER || function == SCATTERV ? DST : SRC;
}

/* The blocks that one rank gives start at different places in its period. */
static void write_block(const struct rank_state *self, uint8_t *to, size_t count, const uint8_t *from,
                        int block)
{
    const size_t whole = PERIOD * self->element;
    size_t skip = (size_t)block * 37 % PERIOD * self->element;
    for (size_t left = count * self->element; left; skip = 0) {
        const size_t bytes = MIN(left, whole - skip);
        to = mempcpy(to, from + skip, bytes);
        left -= bytes;
    }
}

static void write_inputs(const struct rank_state *self)
{
    const struct drawn_buffer *src = &self->style->ends[SRC], *dst = &self->style->ends[DST];
    const bool in_dst = self->style->aliasing != APART && unused_in_place(self->call.function) == SRC;
    const int own = self->rank->rank;

    for (int block = 0; block < src->blocks; block++) {
        size_t offset = src->offsets[block];
        if (in_dst && dst->holding == ALL_BLOCKS)
            offset = dst->offsets[src->holding == ALL_BLOCKS ? block : own];
        write_block(self, buffer_of(self, in_dst ? DST : SRC) + offset * self->element, src->counts[block],
                    self->inputs[own], block);
    }
}

/* Returns how many ranks, counting from 0, contribute to this rank's result. */
static int terms_of(const struct rank_state *self)
{
    const enum function function = self->call.function;
    return function == SCAN || function == EXSCAN ? self->rank->rank + (function == SCAN) : self->call.size;
}

static void expect_outputs(const struct rank_state *self)
{
    const struct drawn_call *call = &self->call;
    const struct drawn_buffer *dst = &self->style->ends[DST];
    const int taken = functions[call->function].at_root[SRC] == ALL_BLOCKS ? self->rank->rank : 0;
    const uint8_t *whole = self->inputs[call->root];
    period reduced;

    if (!terms_of(self) || (self->style->aliasing == IN_PLACE && unused_in_place(call->function) == DST))
        return;
    if (functions[call->function].reduces) {
        const void *sources[JOB_RANKS_MAX];
        for (int rank = 0; rank < call->size; rank++)
            sources[rank] = self->inputs[rank];
        reference_reduce(call->type, call->op, sources, (size_t)terms_of(self), PERIOD, reduced);
        whole = reduced;
    }
    for (int block = 0; block < dst->blocks; block++)
        write_block(self, self->expected[DST] + GUARD_BYTES + dst->offsets[block] * self->element,
                    dst->counts[block], dst->holding == ALL_BLOCKS ? self->inputs[block] : whole, taken);
}

/* A buffer that the rank does not need is checked as far as a misplaced result would reach. */
static size_t watched_bytes(const struct rank_state *self, enum end end)
{
    const enum end like = self->style->ends[end].blocks ? end : ENDS - 1 - end;
    return extent_bytes(self, like) + 2 * GUARD_BYTES;
}

static void fill_buffers(struct rank_state *self, uint64_t *state)
{
    const struct drawn_call *call = &self->call;
    inputs_draw(self->inputs, call->size, call->type, state);
    if (functions[call->function].reduces)
        inputs_make_exact(self->inputs, call->size, call->type, call->op, state);

    /* Each buffer has its own filler, so that a gap which is copied shows. */
    for (enum end end = SRC; end < ENDS; end++)
        memset(buffer_of(self, end) - GUARD_BYTES, 0x80 + 2 * self->rank->rank + (int)end,
               watched_bytes(self, end));
    write_inputs(self);
    for (enum end end = SRC; end < ENDS; end++)
        memcpy(self->expected[end], buffer_of(self, end) - GUARD_BYTES, watched_bytes(self, end));
    expect_outputs(self);
}

static bool is_as_expected(const struct rank_state *self, enum end end)
{
    const uint8_t *got = buffer_of(self, end) - GUARD_BYTES;
    uint8_t *expected = self->expected[end];

    /* As in MPI, what follows the result of a reduce_scatter in place is undefined. */
    const size_t used = GUARD_BYTES + self->style->ends[end].extent * self->element;
    memcpy(expected + used, got + used, GUARD_BYTES + extent_bytes(self, end) - used);
    if (memcmp(got, expected, watched_bytes(self, end)) == 0)
        return true;

    size_t at = 0;
    while (at + 1 < watched_bytes(self, end) && got[at] == expected[at])
        at++;
    fprintf(stderr, "rank %d: byte %td of %s is %#x, not %#x\n", self->rank->rank,
            (ptrdiff_t)(at - GUARD_BYTES), end == SRC ? "src" : "dst", got[at], expected[at]);
    return false;
}

static void pass_end(struct rank_state *self, enum end end, struct call_arguments *arguments)
{
    const struct drawn_buffer *buffer = &self->style->ends[end];
    const bool replaced = self->style->aliasing == IN_PLACE && end == unused_in_place(self->call.function);
    const bool varies = functions[self->call.function].varies;

    arguments->buffers[end] = buffer_of(self, end);
    arguments->counts[end] = memcpy(self->counts[end], buffer->counts, sizeof(buffer->counts));
    if (buffer->has_offsets)
        arguments->offsets[end] = memcpy(self->offsets[end], buffer->offsets, sizeof(buffer->offsets));
    if (buffer->ignored_as == IGNORED_NULL && !extent_bytes(self, end))
        arguments->buffers[end] = NULL;

    /* A reduce_scatterv needs its counts even in place. */
    const bool ignored = !buffer->blocks || (replaced && !functions[self->call.function].reduces);
    if (ignored && buffer->ignored_as != IGNORED_VALID)
        arguments->counts[end] = arguments->offsets[end] = arguments->buffers[end] =
            buffer->ignored_as == IGNORED_JUNK ? JUNK : NULL;
    if (replaced)
        arguments->buffers[end] = COLLD_IN_PLACE;
    if (buffer->holding == ONE_BLOCK || (buffer->blocks && !varies))
        arguments->count =
            ignored && varies && buffer->ignored_as == IGNORED_JUNK ? JUNK_COUNT : buffer->counts[0];
}

/* The caller may reuse the arrays as soon as the function returns. */
static colld_status call_or_prepare(struct rank_state *self, colld_request **request, colld_plan **plan)
{
    const struct drawn_call *call = &self->call;
    struct call_arguments arguments = {call->function, .type = call->type, .op = call->op,
                                       .root = call->root};
    pass_end(self, SRC, &arguments);
    pass_end(self, DST, &arguments);
    if (self->style->aliasing == SAME_POINTER)
        arguments.buffers[SRC] = arguments.buffers[DST];

    const colld_status status = call_function(self->rank->group, &arguments, request, plan);
    memset(self->counts, 0x55, sizeof(self->counts));
    memset(self->offsets, 0x55, sizeof(self->offsets));
    return status;
}

/* Each rank notes how many calls it has entered. */
static bool waited_for_entries(const struct rank_state *self)
{
    const struct drawn_call *call = &self->call;
    for (int other = 0; other < call->size; other++) {
        const bool awaited = call->function == BARRIER ||
                             (call->function == FANIN && self->rank->rank == call->root) ||
                             (call->function == FANOUT && other == call->root);
        if (awaited && __atomic_load_n(&self->rank->job->notes[other], __ATOMIC_SEQ_CST) < self->calls)
            return false;
    }
    return true;
}

static void run_round(struct rank_state *self, uint64_t seed, int round)
{
    const struct rank *rank = self->rank;
    uint64_t state = draw_call(&self->call, rank->size, seed, round);
    self->style = &self->call.styles[rank->rank];
    self->element = reference_size(self->call.type);

    colld_plan *plan = NULL;
    if (self->style->persistent)
        EXPECT(self, call_or_prepare(self, NULL, &plan) == COLLD_OK);
    for (int time = 1; time <= self->call.times; time++) {
        colld_request *request = NULL, **wanted = self->style->blocking ? NULL : &request;
        fill_buffers(self, &state);
        __atomic_store_n(&rank->job->notes[rank->rank], ++self->calls, __ATOMIC_SEQ_CST);
        EXPECT(self, (plan ? colld_start(plan, wanted) : call_or_prepare(self, wanted, NULL)) == COLLD_OK);
        if (time == self->call.times)
            colld_plan_free(plan);
        EXPECT(self, !wanted || colld_wait(request, -1) == COLLD_OK);
        EXPECT(self, is_as_expected(self, SRC) && is_as_expected(self, DST));
        EXPECT(self, waited_for_entries(self));
    }
}

void check_random_calls(struct rank *rank)
{
    static struct rank_state self;
    const uint64_t seed = number_from_environment("SEED", rank->job->number);
    const int rounds = (int)number_from_environment("ROUNDS", *(const int *)rank->argument);

    self.rank = rank;
    for (enum end end = SRC; end < ENDS; end++) {
        self.expected[end] = buffer_new(MEMORY_BYTES, false);
        for (int shared = 0; shared < 2; shared++)
            self.memory[end][shared] = buffer_new(MEMORY_BYTES, shared);
    }
    /* So that a call which hangs is printed too. */
    CHECK_OK(colld_set_timeout(rank->group, TEST_TIMEOUT / 2 / MILLISECOND));
    for (int round = 0; round < rounds; round++)
        run_round(&self, seed, round);

    for (enum end end = SRC; end < ENDS; end++) {
        buffer_free(self.expected[end], false);
        for (int shared = 0; shared < 2; shared++)
            buffer_free(self.memory[end][shared], shared);
    }
}
