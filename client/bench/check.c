/* Checks that a call gives the right result. */
#include "client/bench/check.h"

#include <string.h>

/* Values repeat after this many elements, so a gigabyte is checked at the speed of memcmp. It is prime, so
 * that a fragment delivered to another fragment's place does not match. */
#define PERIOD ((size_t)4093)
#define ELEMENT_BYTES_MAX 8

struct pattern {
    size_t bytes;
    unsigned char data[PERIOD * ELEMENT_BYTES_MAX];
};

/* One block of this rank's input or output, in one round. A buffer that is not split is one block. */
struct block {
    const struct trial *trial;
    int root;
    uint64_t round;
    int number; /* the rank that it is for, or from */
    size_t offset, bytes;
};

static struct block block_of(const struct trial *trial, const struct root_call *root_call, uint64_t round,
                             enum trait split, int number)
{
    const size_t count = trial_has(trial, split) ? trial->counts[number] : root_call->call.count;
    return (struct block){
        .trial = trial,
        .root = root_call->call.root,
        .round = round,
        .number = number,
        .offset = trial->offsets[number] * trial->type->bytes,
        .bytes = count * trial->type->bytes,
    };
}

static int input_blocks(const struct trial *trial, const struct root_call *root_call)
{
    if (trial_has(trial, FROM_ROOT) && trial->world.rank != root_call->call.root)
        return 0;
    return trial_has(trial, SPLIT_INPUT) ? trial->world.size : 1;
}

static int output_blocks(const struct trial *trial, const struct root_call *root_call)
{
    const int self = trial->world.rank;
    if ((trial_has(trial, TO_ROOT) && self != root_call->call.root) ||
        (trial_has(trial, EXCLUSIVE) && self == 0))
        return 0;
    return trial_has(trial, SPLIT_OUTPUT) ? trial->world.size : 1;
}

/* Whether the rank's input is part of this block of the output. */
static bool contributes(const struct block *block, int rank)
{
    const struct trial *trial = block->trial;
    if (trial_has(trial, SPLIT_OUTPUT))
        return rank == block->number;
    if (trial_has(trial, FROM_ROOT))
        return rank == block->root;
    if (trial_has(trial, EXCLUSIVE))
        return rank < trial->world.rank;
    return !trial_has(trial, PREFIX) || rank <= trial->world.rank;
}

static int64_t input_of(const struct trial *trial, uint64_t round, int rank, int block, size_t index)
{
    const int ranks = trial->world.size;
    return op_input(trial->op, trial->type, rank, ranks, (round * ranks + block) * PERIOD + index);
}

static int64_t own_input(const struct block *block, size_t index)
{
    return input_of(block->trial, block->round, block->trial->world.rank, block->number, index);
}

static int64_t result(const struct block *block, size_t index)
{
    const struct trial *trial = block->trial;
    const struct op *op = trial->op;
    const int source = trial_has(trial, SPLIT_INPUT) ? trial->world.rank : 0;
    int64_t value = op->identity;

    for (int rank = 0; rank < trial->world.size; rank++)
        if (contributes(block, rank))
            value = op->combine(value, input_of(trial, block->round, rank, source, index));
    return op->divides ? value / trial->world.size : value;
}

static void pattern_make(struct pattern *pattern, const struct block *block,
                         int64_t (*value_of)(const struct block *, size_t index))
{
    const struct type *type = block->trial->type;
    pattern->bytes = MIN(block->bytes, PERIOD * type->bytes);
    for (size_t i = 0; i < pattern->bytes / type->bytes; i++)
        type->store(pattern->data + i * type->bytes, value_of(block, i));
}

static void pattern_invert(struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->bytes; i++)
        pattern->data[i] ^= 0xff;
}

static void pattern_fill(const struct pattern *pattern, unsigned char *buffer, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += pattern->bytes)
        memcpy(buffer + offset, pattern->data, MIN(pattern->bytes, bytes - offset));
}

static int64_t count_differing(const unsigned char *left, const unsigned char *right, size_t bytes,
                               size_t element_bytes)
{
    int64_t differing = 0;
    if (memcmp(left, right, bytes) != 0)
        for (size_t offset = 0; offset < bytes; offset += element_bytes)
            differing += memcmp(left + offset, right + offset, element_bytes) != 0;
    return differing;
}

static int64_t count_wrong_in(const struct block *block, const unsigned char *data)
{
    struct pattern expected;
    int64_t wrong = 0;

    pattern_make(&expected, block, result);
    for (size_t offset = 0; offset < block->bytes; offset += expected.bytes)
        wrong += count_differing(data + offset, expected.data, MIN(expected.bytes, block->bytes - offset),
                                 block->trial->type->bytes);
    return wrong;
}

void check_prepare(const struct trial *trial, const struct root_call *root_call, uint64_t round)
{
    struct pattern pattern;

    for (int number = 0; number < output_blocks(trial, root_call); number++) {
        const struct block block = block_of(trial, root_call, round, SPLIT_OUTPUT, number);
        pattern_make(&pattern, &block, result);
        pattern_invert(&pattern);
        pattern_fill(&pattern, root_call->output + block.offset, block.bytes);
    }
    for (int number = 0; number < input_blocks(trial, root_call); number++) {
        const struct block block = block_of(trial, root_call, round, SPLIT_INPUT, number);
        pattern_make(&pattern, &block, own_input);
        pattern_fill(&pattern, root_call->input + block.offset, block.bytes);
    }
}

int64_t check_count_wrong(const struct trial *trial, const struct root_call *root_call, uint64_t round)
{
    int64_t wrong = 0;
    for (int number = 0; number < output_blocks(trial, root_call); number++) {
        const struct block block = block_of(trial, root_call, round, SPLIT_OUTPUT, number);
        wrong += count_wrong_in(&block, root_call->output + block.offset);
    }
    return wrong;
}
