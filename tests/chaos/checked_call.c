/* One rank's part in one random call. */
#include "tests/chaos/checked_call.h"

#define CANARY 0xc3
#define BUFFER_BYTES_MAX (4 * MIB)

/* Few calls are 1 MiB or larger, but they take most of the time, so most faults hit them. */
static size_t draw_words(uint64_t *state)
{
    const size_t halvings = random_below(state, 18);
    const size_t half = BUFFER_BYTES_MAX / 2 >> (halvings + random_below(state, 4));
    return (half + random_below(state, half)) / sizeof(uint32_t);
}

static struct call_spec draw_spec(int size, bool typed, uint64_t *state)
{
    struct call_spec spec = {.function = typed ? ALLREDUCE : random_below(state, FUNCTIONS)};
    const enum holding *holdings = functions[spec.function].at_root;
    const bool has_blocks = holdings[SRC] == ALL_BLOCKS || holdings[DST] == ALL_BLOCKS;

    spec.count = draw_words(state) / (has_blocks ? (size_t)size : 1);
    spec.root = (int)random_below(state, (size_t)size);
    spec.salt = (uint32_t)random_next(state);
    spec.sparse = random_below(state, 4) == 0;
    return spec;
}

static size_t typed_bytes(const struct sample *sample)
{
    return sample->arguments.count * reference_size(sample->arguments.type);
}

/* Turns the sample's allreduce into one of any type and op, in the same buffers. */
static void make_typed(struct checked_call *call, uint64_t *state)
{
    struct sample *sample = call->sample;
    struct call_arguments *arguments = &sample->arguments;
    period inputs[WORKLOAD_RANKS_MAX];
    const void *sources[WORKLOAD_RANKS_MAX];

    arguments->type = random_below(state, TYPES);
    do
        arguments->op = random_below(state, OPS);
    while (!reference_has_op(arguments->type, arguments->op));
    arguments->count = arguments->count * sizeof(uint32_t) / reference_size(arguments->type);

    inputs_draw(inputs, sample->size, arguments->type, state);
    inputs_make_exact(inputs, sample->size, arguments->type, arguments->op, state);
    for (int rank = 0; rank < sample->size; rank++)
        sources[rank] = inputs[rank];
    reference_reduce(arguments->type, arguments->op, sources, (size_t)sample->size, PERIOD, call->expected);

    const size_t bytes = typed_bytes(sample), whole = PERIOD * reference_size(arguments->type);
    for (size_t at = 0; at < bytes; at += whole)
        memcpy((uint8_t *)arguments->buffers[SRC] + at, inputs[sample->rank], MIN(whole, bytes - at));
}

static bool typed_is_right(const struct checked_call *call)
{
    const struct call_arguments *arguments = &call->sample->arguments;
    const size_t bytes = typed_bytes(call->sample), whole = PERIOD * reference_size(arguments->type);
    for (size_t at = 0; at < bytes; at += whole)
        if (memcmp((uint8_t *)arguments->buffers[DST] + at, call->expected, MIN(whole, bytes - at)) != 0)
            return false;
    return true;
}

struct checked_call *checked_call_new(int rank, int size, uint64_t *state)
{
    struct checked_call *call = buffer_new(sizeof(*call), false);
    const uint64_t mixed = random_next(state) >> 2 * rank;
    const struct call_mode manners[] = {{false, true}, {true, true},      {false, false},
                                        {true, false}, {mixed & 1, true}, {mixed & 1, mixed & 2}};
    const struct call_mode mode = manners[random_below(state, LENGTH(manners))];

    call->blocking = mode.blocking;
    call->typed = random_below(state, 4) == 0;
    call->request = NULL;
    call->sample = sample_new(draw_spec(size, call->typed, state), rank, size, mode.shared);
    if (call->typed)
        make_typed(call, state);
    return call;
}

static size_t bytes_of(const struct sample_end *end)
{
    return (end->reach + SAMPLE_SLACK) * sizeof(uint32_t);
}

static void fail_checked_call(const struct checked_call *call, const char *what)
{
    const struct sample *sample = call->sample;
    fprintf(stderr, "%sblocking %s of %zu elements of type %d, op %d, root %d of %d, in %s memory\n",
            call->blocking ? "" : "non-", functions[sample->spec.function].name, sample->arguments.count,
            sample->arguments.type, sample->arguments.op, sample->spec.root, sample->size,
            sample->shared ? "shared" : "private");
    rank_fail(__FILE__, __LINE__, what);
}

void checked_call_finish(struct checked_call *call, colld_status status)
{
    struct sample *sample = call->sample;
    if (status == COLLD_OK && !(call->typed ? typed_is_right(call) : sample_is_right(sample)))
        fail_checked_call(call, "the result is right");

    /* The input is overwritten too. A daemon that still read it would give another rank a wrong result. */
    memset(sample->ends[DST].data, CANARY, bytes_of(&sample->ends[DST]));
    memset(sample->ends[SRC].data, CANARY, bytes_of(&sample->ends[SRC]));
}

void checked_call_free(struct checked_call *call)
{
    if (!call)
        return;
    for (enum end end = SRC; end < ENDS; end++) {
        const struct sample_end *own = &call->sample->ends[end];
        const uint8_t *bytes = (const uint8_t *)own->data;
        if (*bytes != CANARY || memcmp(bytes, bytes + 1, bytes_of(own) - 1) != 0)
            fail_checked_call(call, "nothing writes to a buffer after its call has returned");
    }
    sample_free(call->sample);
    free(call);
}
