/* Random inputs whose reduction has the same bits in any order. */
#include "tests/harness/inputs.h"

#include <math.h>

/* A bfloat16 holds whole numbers up to this, and so the product of five threes. */
#define EXACT_MAX 256
#define LARGE_FACTORS_MAX 5

struct element {
    uint8_t *bytes;
    colld_type type;
    size_t rank, size, index;
    uint64_t *state;
};

void inputs_draw(period *inputs, int size, colld_type type, uint64_t *state)
{
    for (int rank = 0; rank < size; rank++) {
        for (size_t at = 0; at < PERIOD * reference_size(type); at += sizeof(uint64_t)) {
            const uint64_t bits = random_next(state);
            memcpy(inputs[rank] + at, &bits, sizeof(bits));
        }
    }
}

/* Makes AND and OR over all ranks true for some elements and false for others. */
static void make_truth(const struct element *element)
{
    const size_t falses[] = {1, element->size, 2 * element->size - 1};
    const size_t size = reference_size(element->type);
    memset(element->bytes, 0, size);
    if (random_below(element->state, 2 * element->size) >= falses[element->index % LENGTH(falses)])
        element->bytes[random_below(element->state, size)] = (uint8_t)(1 + random_below(element->state, 255));
}

static void make_term(const struct element *element)
{
    const size_t most = EXACT_MAX / element->size;
    for (size_t part = 0; part < forms[element->type].part_count; part++)
        reference_store_part(element->type, element->bytes, part,
                             (double)random_below(element->state, 2 * most + 1) - (double)most);
}

static bool may_be_large(const struct element *element)
{
    return (element->rank + element->index) % element->size < LARGE_FACTORS_MAX;
}

static void make_real_factor(const struct element *element)
{
    static const double factors[] = {1, -1, 2, -2, 3, -3, 0.5, -0.5, 3, 2, 0};
    const size_t choice = random_below(element->state, may_be_large(element) ? LENGTH(factors) : 2);
    reference_store(element->type, element->bytes, 0, factors[choice]);
}

/* The sign of a zero part would depend on the order. No power of 2 + i has one, even times a power of i, and
 * rank 0 puts that factor in every product. */
static void make_complex_factor(const struct element *element)
{
    static const double factors[][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}, {2, 1}, {-1, 2}, {-2, -1}, {1, -2}};
    const bool large = element->rank == 0 || (may_be_large(element) && random_below(element->state, 2));
    const double *factor = factors[(large ? 4 : 0) + random_below(element->state, 4)];
    for (size_t part = 0; part < 2; part++)
        reference_store_part(element->type, element->bytes, part, factor[part]);
}

/* For MIN, MAX and their LOC forms: many ties, and a NaN in about one result of eight. */
static void make_candidate(const struct element *element)
{
    static const double values[] = {0, -0.0, 1, -1, 2, -2, 300, -300};
    const struct form *form = &forms[element->type];
    double value = values[random_below(element->state, element->index % 4 ? LENGTH(values) : 2)];
    if (forms[form->parts[0].type].kind == FORM_FLOAT && random_below(element->state, 8 * element->size) == 0)
        value = NAN;

    reference_store(element->type, element->bytes, 0, value);
    if (form->kind == FORM_PAIR)
        reference_store_part(element->type, element->bytes, 1,
                             (double)random_below(element->state, 1000) - 9);
}

typedef void generator(const struct element *element);

/* NULL where any bits will do. */
static generator *generator_of(colld_type type, colld_op op)
{
    if (type == COLLD_BOOL || op == COLLD_LAND || op == COLLD_LOR || op == COLLD_LXOR)
        return make_truth;
    if (forms[type].kind < FORM_FLOAT)
        return NULL;
    if (op == COLLD_PROD)
        return forms[type].kind == FORM_COMPLEX ? make_complex_factor : make_real_factor;
    return op == COLLD_SUM || op == COLLD_AVG ? make_term : make_candidate;
}

void inputs_make_exact(period *inputs, int size, colld_type type, colld_op op, uint64_t *state)
{
    generator *const make = generator_of(type, op);
    for (size_t rank = 0; make && rank < (size_t)size; rank++)
        for (size_t i = 0; i < PERIOD; i++)
            make(&(struct element){inputs[rank] + i * reference_size(type), type, rank, (size_t)size, i,
                                   state});
}
