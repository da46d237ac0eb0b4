/* One rank's part in one random call. */
#include "tests/chaos/exercise.h"

#define CANARY 0xc3
#define BUFFER_BYTES_MAX (4 * MIB)

/* Few calls are of a MiB or more, but they take most of the time, and so most of the faults. */
static size_t draw_words(uint64_t *state)
{
    const size_t halvings = random_below(state, 18);
    const size_t half = BUFFER_BYTES_MAX / 2 >> (halvings + random_below(state, 4));
    return (half + random_below(state, half)) / sizeof(uint32_t);
}

static struct recipe draw_recipe(int size, bool typed, uint64_t *state)
{
    struct recipe recipe = {.function = typed ? ALLREDUCE : random_below(state, FUNCTIONS)};
    const enum holding *holdings = functions[recipe.function].at_root;
    const bool has_blocks = holdings[SRC] == ALL_BLOCKS || holdings[DST] == ALL_BLOCKS;

    recipe.count = draw_words(state) / (has_blocks ? (size_t)size : 1);
    recipe.root = (int)random_below(state, (size_t)size);
    recipe.salt = (uint32_t)random_next(state);
    recipe.sparse = random_below(state, 4) == 0;
    return recipe;
}

static size_t typed_bytes(const struct sample *sample)
{
    return sample->arguments.count * reference_size(sample->arguments.type);
}

/* Turns the sample's allreduce into one of any type and op, in the same buffers. */
static void make_typed(struct exercise *exercise, uint64_t *state)
{
    struct sample *sample = exercise->sample;
    struct call_arguments *arguments = &sample->arguments;
    period inputs[TEAM_RANKS_MAX];
    const void *sources[TEAM_RANKS_MAX];

    arguments->type = random_below(state, TYPES);
    do
        arguments->op = random_below(state, OPS);
    while (!reference_has_op(arguments->type, arguments->op));
    arguments->count = arguments->count * sizeof(uint32_t) / reference_size(arguments->type);

    inputs_draw(inputs, sample->size, arguments->type, state);
    inputs_make_exact(inputs, sample->size, arguments->type, arguments->op, state);
    for (int rank = 0; rank < sample->size; rank++)
        sources[rank] = inputs[rank];
    reference_reduce(arguments->type, arguments->op, sources, (size_t)sample->size, PERIOD,
                     exercise->expected);

    const size_t bytes = typed_bytes(sample), whole = PERIOD * reference_size(arguments->type);
    for (size_t at = 0; at < bytes; at += whole)
        memcpy((uint8_t *)arguments->buffers[SRC] + at, inputs[sample->rank], MIN(whole, bytes - at));
}

static bool typed_is_right(const struct exercise *exercise)
{
    const struct call_arguments *arguments = &exercise->sample->arguments;
    const size_t bytes = typed_bytes(exercise->sample), whole = PERIOD * reference_size(arguments->type);
    for (size_t at = 0; at < bytes; at += whole)
        if (memcmp((uint8_t *)arguments->buffers[DST] + at, exercise->expected, MIN(whole, bytes - at)) != 0)
            return false;
    return true;
}

struct exercise *exercise_new(int rank, int size, uint64_t *state)
{
    struct exercise *exercise = buffer_new(sizeof(*exercise), false);
    const uint64_t mixed = random_next(state) >> 2 * rank;
    const struct manner manners[] = {{false, true}, {true, true},      {false, false},
                                     {true, false}, {mixed & 1, true}, {mixed & 1, mixed & 2}};
    const struct manner manner = manners[random_below(state, LENGTH(manners))];

    exercise->blocking = manner.blocking;
    exercise->typed = random_below(state, 4) == 0;
    exercise->request = NULL;
    exercise->sample = sample_new(draw_recipe(size, exercise->typed, state), rank, size, manner.shared);
    if (exercise->typed)
        make_typed(exercise, state);
    return exercise;
}

static size_t bytes_of(const struct sample_end *end)
{
    return (end->reach + SAMPLE_SLACK) * sizeof(uint32_t);
}

static void fail_exercise(const struct exercise *exercise, const char *what)
{
    const struct sample *sample = exercise->sample;
    fprintf(stderr, "%sblocking %s of %zu elements of type %d, op %d, root %d of %d, in %s memory\n",
            exercise->blocking ? "" : "non-", functions[sample->recipe.function].name,
            sample->arguments.count, sample->arguments.type, sample->arguments.op, sample->recipe.root,
            sample->size, sample->shared ? "shared" : "private");
    rank_fail(__FILE__, __LINE__, what);
}

void exercise_conclude(struct exercise *exercise, colld_status status)
{
    struct sample *sample = exercise->sample;
    if (status == COLLD_OK && !(exercise->typed ? typed_is_right(exercise) : sample_is_right(sample)))
        fail_exercise(exercise, "the result is right");

    /* The input too: a daemon that still read it would give another rank a wrong result. */
    memset(sample->ends[DST].data, CANARY, bytes_of(&sample->ends[DST]));
    memset(sample->ends[SRC].data, CANARY, bytes_of(&sample->ends[SRC]));
}

void exercise_free(struct exercise *exercise)
{
    if (!exercise)
        return;
    for (enum end end = SRC; end < ENDS; end++) {
        const struct sample_end *own = &exercise->sample->ends[end];
        const uint8_t *bytes = (const uint8_t *)own->data;
        if (*bytes != CANARY || memcmp(bytes, bytes + 1, bytes_of(own) - 1) != 0)
            fail_exercise(exercise, "nothing writes to a buffer after its call has returned");
    }
    sample_free(exercise->sample);
    free(exercise);
}
