/* Generates a random call, and each rank's buffers and style of calling. */
#include "tests/harness/draw.h"

#include "proto/reduce/types.h"

/* The elements from one rank to another. Only an alltoallv's depend on both. */
typedef size_t traffic[JOB_RANKS_MAX][JOB_RANKS_MAX];

/* Who does the work depends on what all the ranks of a node have in common. */
enum mix {
    HEAP_BLOCKING,
    SHARED_BLOCKING,
    SHARED_ANYHOW,
    ANY_BLOCKING,
    ANY_ANYHOW,
};

/* For one block. Paths change at about 80 bytes and at 64 KiB, of a block, a buffer or the whole call. */
static size_t draw_count(const struct drawn_call *call, size_t blocks, uint64_t *state)
{
    const size_t element = reference_size(call->type);
    const size_t sharers[] = {1, blocks, blocks * (size_t)call->size};
    const size_t among = sharers[random_below(state, LENGTH(sharers))];
    const size_t kind = random_below(state, 16);

    if (kind < 3)
        return kind ? 1 + random_below(state, 4) : 0;
    if (kind < 6)
        return (56 + random_below(state, 48)) / MIN(among, blocks) / element;
    if (kind < 8)
        return MIN(howmany(64 * KIB / among, element) + 1 - random_below(state, 3),
                   DRAWN_BYTES_MAX / blocks / element);
    const size_t half = DRAWN_BYTES_MAX / 2 >> random_below(state, kind < 11 ? 3 : 13);
    return (half + random_below(state, half)) / blocks / element;
}

static void draw_traffic(struct drawn_call *call, traffic counts, uint64_t *state)
{
    enum {
        EVEN,
        RAGGED,
        SPARSE,
        ONE_HUGE,
        SPREADS
    };
    const struct function_info *info = &functions[call->function];
    const size_t size = (size_t)call->size;
    const bool per_rank = info->at_root[SRC] == ALL_BLOCKS || info->at_root[DST] == ALL_BLOCKS;
    const size_t count = draw_count(call, per_rank ? size : 1, state);
    const size_t spread = info->varies ? random_below(state, SPREADS) : EVEN;
    const size_t huge = random_below(state, call->function == ALLTOALLV ? size * size : size);

    for (size_t i = 0; i < size * size; i++) {
        const size_t some = random_below(state, count + 1), chance = random_below(state, 3);
        const size_t choices[] = {count, some, chance ? 0 : some, i == huge ? count * size : chance};
        counts[i / size][i % size] = choices[spread];
    }

    call->symmetric = spread == EVEN || (call->function == ALLTOALLV && random_below(state, 2));
    for (size_t from = 0; from < size && call->symmetric; from++)
        for (size_t to = 0; to < from; to++)
            counts[from][to] = counts[to][from];
}

/* Back to back, or with gaps, or out of order, or both. */
static void draw_offsets(struct drawn_buffer *buffer, uint64_t *state)
{
    const bool gaps = buffer->has_offsets && random_below(state, 3);
    const bool shuffled = buffer->has_offsets && random_below(state, 2);
    int order[JOB_RANKS_MAX] = {0};

    for (int block = 0; block < buffer->blocks; block++) {
        const size_t other = shuffled ? random_below(state, (size_t)block + 1) : (size_t)block;
        order[block] = order[other];
        order[other] = block;
    }
    for (int i = 0; i < buffer->blocks; i++) {
        buffer->offsets[order[i]] = buffer->extent + (gaps ? random_below(state, 8) : 0);
        buffer->extent = buffer->offsets[order[i]] + buffer->counts[order[i]];
    }
}

static void draw_buffer(struct drawn_call *call, int rank, enum end end, traffic counts, uint64_t *state)
{
    const struct function_info *info = &functions[call->function];
    struct drawn_buffer *buffer = &call->styles[rank].ends[end];
    *buffer = (struct drawn_buffer){.holding = (rank == call->root ? info->at_root : info->elsewhere)[end]};

    buffer->misalignment = random_below(state, 2) ? 0 : 1 + random_below(state, MISALIGNMENT_MAX);
    buffer->ignored_as = random_below(state, IGNORED_KINDS);
    buffer->blocks = buffer->holding == ALL_BLOCKS ? call->size : buffer->holding == ONE_BLOCK;
    buffer->has_offsets =
        buffer->holding == ALL_BLOCKS && info->varies && !info->reduces && random_below(state, 4);
    for (int block = 0; block < buffer->blocks; block++) {
        if (call->function == ALLTOALLV)
            buffer->counts[block] = end == SRC ? counts[rank][block] : counts[block][rank];
        else
            buffer->counts[block] = counts[0][buffer->holding == ALL_BLOCKS ? block : rank];
    }
    draw_offsets(buffer, state);
}

static void draw_style(struct drawn_call *call, int rank, enum mix mix, uint64_t *state)
{
    struct drawn_style *style = &call->styles[rank];
    for (enum end end = SRC; end < ENDS; end++)
        style->ends[end].shared = mix >= ANY_BLOCKING ? random_below(state, 2) : mix != HEAP_BLOCKING;
    style->blocking = (mix != SHARED_ANYHOW && mix != ANY_ANYHOW) || random_below(state, 3) == 0;
    style->persistent = call->times > 1 && random_below(state, 4);

    const bool has_both = style->ends[SRC].blocks && style->ends[DST].blocks;
    const bool may_be_in_place = has_both && (call->function != ALLTOALLV || call->symmetric);
    style->aliasing = may_be_in_place && random_below(state, 3) == 0 ? IN_PLACE : APART;
    if (style->aliasing == IN_PLACE && functions[call->function].reduces && random_below(state, 3) == 0)
        style->aliasing = SAME_POINTER;
    if (call->function == BCAST && has_both)
        style->aliasing = SAME_POINTER;
}

uint64_t draw_call(struct drawn_call *call, int size, uint64_t seed, int round)
{
    static const enum mix mixes[] = {HEAP_BLOCKING, HEAP_BLOCKING, SHARED_BLOCKING, SHARED_ANYHOW,
                                     ANY_BLOCKING,  ANY_ANYHOW,    ANY_ANYHOW};
    static traffic counts;
    uint64_t state = seed;
    state = random_next(&state) + (uint64_t)round;
    state = random_next(&state);

    call->seed = seed;
    call->round = round;
    call->size = size;
    call->function = random_below(&state, FUNCTIONS);
    call->type = random_below(&state, TYPES);
    do
        call->op = random_below(&state, OPS);
    while (!reference_has_op(call->type, call->op));
    call->root = (int)random_below(&state, (size_t)size);
    call->times = random_below(&state, 4) ? 1 : 2;
    draw_traffic(call, counts, &state);

    const enum mix mix = mixes[random_below(&state, LENGTH(mixes))];
    for (int rank = 0; rank < size; rank++) {
        draw_buffer(call, rank, SRC, counts, &state);
        draw_buffer(call, rank, DST, counts, &state);
        draw_style(call, rank, mix, &state);
    }
    return state;
}

static void print_buffer(FILE *file, const char *name, const struct drawn_buffer *buffer)
{
    static const char *const ignored_kinds[] = {"NULL", "junk", "valid"};
    fprintf(file, "    %s: %s + %zu, spare arguments %s, %s offsets, count@offset", name,
            buffer->shared ? "shared" : "heap", buffer->misalignment, ignored_kinds[buffer->ignored_as],
            buffer->has_offsets ? "with" : "no");
    for (int block = 0; block < buffer->blocks; block++)
        fprintf(file, " %zu@%zu", buffer->counts[block], buffer->offsets[block]);
    fputc('\n', file);
}

void drawn_call_print(const struct drawn_call *call)
{
    static const char *const aliasings[] = {"apart", "COLLD_IN_PLACE", "src == dst"};
    /* Buffered, so that other ranks' lines do not land inside it. */
    FILE *file = fdopen(dup(STDERR_FILENO), "w");
    CHECK(file);

    fprintf(file, "SEED=%ju ROUNDS=%d ends with %d x %s of %s, op %s, root %d\n", (uintmax_t)call->seed,
            call->round + 1, call->times, functions[call->function].name, type_name(call->type),
            op_name(call->op), call->root);
    for (int rank = 0; rank < call->size; rank++) {
        const struct drawn_style *style = &call->styles[rank];
        fprintf(file, "  rank %d: %sblocking, %s%s\n", rank, style->blocking ? "" : "non-",
                style->persistent ? "persistent, " : "", aliasings[style->aliasing]);
        print_buffer(file, "src", &style->ends[SRC]);
        print_buffer(file, "dst", &style->ends[DST]);
    }
    fclose(file);
}
