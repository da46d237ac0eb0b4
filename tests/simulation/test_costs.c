/* Every algorithm's cost formula, against what its schedules measure with even blocks and the worst root. */
#include "daemon/algorithms/patterns/knomial.h"
#include "tests/simulation/simulator.h"

/* Blocks are so large that rounding to whole elements stays within this factor. */
#define BLOCK_BYTES 720720
#define ROUNDING 1.001

/* How far a formula may be from the measurement, where it need not be exact. */
#define ROUNDS_MARGIN 1.25
#define DURATION_MARGIN 1.5

#define SCRATCH_FACTOR 2

/* Of many nodes, only the first two, one in the middle and one at the end. */
static uint32_t next_root(const struct problem *problem)
{
    if (!has_root(problem->algorithm))
        return problem->size;
    return problem->root + (problem->size <= 33 || problem->root == 0 ? 1 : problem->size / 2 - 1);
}

static struct measurement measure_worst_root(struct problem problem)
{
    struct measurement worst = {0};

    for (problem.root = 0; problem.root < problem.size; problem.root = next_root(&problem)) {
        struct graph graph;
        graph_open(&graph, &problem);
        const struct measurement found = measure(&graph);
        graph_close(&graph);

        worst = (struct measurement){
            {MAX(worst.cost.rounds, found.cost.rounds), MAX(worst.cost.messages, found.cost.messages),
             MAX(worst.cost.bytes, found.cost.bytes), MAX(worst.cost.path, found.cost.path),
             MAX(worst.cost.worked, found.cost.worked)},
            MAX(worst.duration, found.duration),
            MAX(worst.scratch, found.scratch),
        };
    }
    return worst;
}

static void check_ratio(const struct problem *problem, const char *what, double formula, double measured,
                        double least, double most)
{
    REQUIRE(problem, formula * ROUNDING >= measured * least && formula <= measured * most * ROUNDING,
            "the formula gives %g for %s, and the measurement %g", formula, what, measured);
}

static bool is_power(uint32_t size, uint32_t radix)
{
    while (size % radix == 0)
        size /= radix;
    return size == 1;
}

/* Transfers that happen to meet at a port, or to miss each other, make the duration differ from the path. */
static double duration_margin(const struct problem *problem)
{
    const struct algorithm *algorithm = problem->algorithm;

    if (algorithm == &bcast_scatter_allgather || algorithm == &bcast_double_tree)
        return problem->size == 2 ? 1 : DURATION_MARGIN;
    if (algorithm->traits & TRAIT_RADIX || algorithm == &reduce_double_tree)
        return is_power(problem->size, problem->radix) ? 1 : DURATION_MARGIN;
    return 1;
}

static void check(const struct problem *problem)
{
    const struct cost_params load = {problem->size, problem->radix, problem->window,
                                     (double)problem->size * BLOCK_BYTES};
    const struct cost formula = problem->algorithm->cost(&load);
    const struct measurement found = measure_worst_root(*problem);
    const double path = MAX(formula.path, formula.bytes), margin = duration_margin(problem);
    const bool loose = problem->algorithm == &bcast_scatter_allgather && !is_power(load.size, load.radix);

    check_ratio(problem, "rounds", formula.rounds, found.cost.rounds, 1, loose ? ROUNDS_MARGIN : 1);
    check_ratio(problem, "messages", formula.messages, found.cost.messages, 1, 1);
    check_ratio(problem, "bytes", formula.bytes, found.cost.bytes, 1, 1);
    check_ratio(problem, "worked bytes", formula.worked, found.cost.worked, 1, 1);
    check_ratio(problem, "the duration", path, found.duration, 1 / margin, margin);
    REQUIRE(problem, found.cost.path <= path * ROUNDING, "a chain of %g bytes exceeds the path of %g",
            found.cost.path, path);
    REQUIRE(problem, found.scratch <= SCRATCH_FACTOR * formula.bytes * ROUNDING,
            "%g bytes of scratch serve to move %g", found.scratch, formula.bytes);
}

static struct problem even_problem(const struct algorithm *algorithm, uint32_t size, uint32_t radix)
{
    const enum collective collective = __builtin_ctz(algorithm->collectives);
    const enum family family = collectives[collective].family;
    const size_t blocks = family == FAMILY_VECTOR || family == FAMILY_SCAN ? size : 1;

    return (struct problem){algorithm,
                            collective,
                            size,
                            .radix = radix,
                            .window = radix - 1,
                            .runs = size,
                            .element_bytes = 1,
                            .count = blocks * BLOCK_BYTES,
                            .padded_count = BLOCK_BYTES};
}

/* At 1,000 nodes, an algorithm with a step for every pair of nodes would take too long. */
static bool is_wanted(const struct problem *problem)
{
    const uint32_t size = problem->size, radix = problem->radix;
    const struct cost_params load = {size, radix, problem->window, 0};

    if (!(problem->algorithm->traits & (TRAIT_RADIX | TRAIT_WINDOW)) && radix != 2)
        return false;
    if (size == 1000)
        return radix <= 3 && problem->algorithm->cost(&load).messages < 100 &&
               collectives[problem->collective].family != FAMILY_ALLTOALL;
    return size <= 9 || radix <= 3 || is_power(size, radix) || (radix == RADIX_MAX && size >= 31);
}

TEST(every_formula_bounds_its_schedules_tightly)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        for (uint32_t size = 2; size && *algorithm != &piggyback; size = next_size(size)) {
            for (uint32_t radix = 2; radix <= RADIX_MAX; radix++) {
                const struct problem problem = even_problem(*algorithm, size, radix);
                if (is_wanted(&problem))
                    check(&problem);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_formula_bounds_its_schedules_tightly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
