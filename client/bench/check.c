/* Whether a call gives the right result. */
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

static int64_t own_input(const struct trial *trial, uint64_t element)
{
    return op_input(trial->op, trial->type, trial->world.rank, trial->world.size, element);
}

static int64_t result(const struct trial *trial, uint64_t element)
{
    const struct op *op = trial->op;
    const int ranks = trial->world.size;
    int64_t value = op->identity;

    for (int rank = 0; rank < ranks; rank++)
        if (trial->collective->gives(trial, rank))
            value = op->combine(value, op_input(op, trial->type, rank, ranks, element));
    return op->divides ? value / ranks : value;
}

static void pattern_make(struct pattern *pattern, const struct trial *trial, uint64_t round,
                         int64_t (*value_of)(const struct trial *, uint64_t element))
{
    const size_t count = MIN(trial->call.count, PERIOD);
    pattern->bytes = count * trial->type->bytes;
    for (size_t i = 0; i < count; i++)
        trial->type->store(pattern->data + i * trial->type->bytes, value_of(trial, round * PERIOD + i));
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

void check_prepare(const struct trial *trial, uint64_t round)
{
    struct pattern pattern;

    pattern_make(&pattern, trial, round, result);
    pattern_invert(&pattern);
    pattern_fill(&pattern, trial->call.dst, trial_bytes(trial));

    if (trial->collective->gives(trial, trial->world.rank)) {
        pattern_make(&pattern, trial, round, own_input);
        pattern_fill(&pattern, trial->call.src, trial_bytes(trial));
    }
}

int64_t check_count_wrong(const struct trial *trial, uint64_t round)
{
    const unsigned char *output = trial->call.dst;
    const size_t bytes = trial_bytes(trial);
    struct pattern expected;
    int64_t wrong = 0;

    pattern_make(&expected, trial, round, result);
    for (size_t offset = 0; offset < bytes; offset += expected.bytes)
        wrong += count_differing(output + offset, expected.data, MIN(expected.bytes, bytes - offset),
                                 trial->type->bytes);
    return wrong;
}
