/* Random calls of every collective, against the reference, at every placement and by every algorithm. */
#include "tests/harness/forcing.h"
#include "tests/harness/results.h"

TEST(random_calls_are_right_on_one_node)
{
    run_jobs("0 00 000 00000", check_random_calls, &(int){400});
}

TEST(random_calls_are_right_across_nodes)
{
    run_jobs("01 0101 001122 0120120 01234 000010000", check_random_calls, &(int){250});
}

static void force_each_algorithm(const char *layout, unsigned variant)
{
    for (unsigned turn = 0; turn < forcing_turns(); turn++, variant++) {
        CLEANUP(free) char *rules = forcing_rules(turn, variant);
        fprintf(stderr, "algorithms of turn %u, settings of variant %u\n", turn, variant);
        run_job_with(layout, (struct cluster_options){.no_lending = variant % 2, .config = rules},
                     check_random_calls, &(int){300});
    }
}

TEST(every_algorithm_is_right_on_three_nodes)
{
    force_each_algorithm("20112", 0);
}

TEST(every_algorithm_is_right_on_five_nodes)
{
    force_each_algorithm("3140231", 3);
}

#define MEAN_COUNT_MAX ((size_t)60000)

static void expect_all(const float *result, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        CHECK(result[i] == value);
}

/* Every input is a multiple of the size, so no division rounds. `argument` scales them. */
static void check_means(struct rank *rank)
{
    const size_t counts[] = {1, 1000, MEAN_COUNT_MAX}, size = (size_t)rank->size;
    const float unit = *(const float *)rank->argument * (float)size, mean = unit * (float)(size + 15);
    const bool shared = rank->rank % 2;
    float *src = buffer_new(MEAN_COUNT_MAX * size * sizeof(float), shared);
    float *dst = buffer_new(MEAN_COUNT_MAX * sizeof(float), shared);
    for (size_t i = 0; i < MEAN_COUNT_MAX * size; i++)
        src[i] = unit * (float)(2 * rank->rank + 16);

    for (size_t i = 0; i < LENGTH(counts); i++) {
        const size_t count = counts[i], bytes = count * sizeof(float);
        CHECK_OK(
            colld_allreduce(rank->group, src, memset(dst, 0, bytes), count, COLLD_FLOAT32, COLLD_AVG, NULL));
        expect_all(dst, count, mean);
        CHECK_OK(
            colld_reduce(rank->group, src, memset(dst, 0, bytes), count, COLLD_FLOAT32, COLLD_AVG, 1, NULL));
        expect_all(dst, count, rank->rank == 1 ? mean : 0);
        CHECK_OK(colld_reduce_scatter(rank->group, src, memset(dst, 0, bytes), count, COLLD_FLOAT32,
                                      COLLD_AVG, NULL));
        expect_all(dst, count, mean);
    }
    buffer_free(src, shared);
    buffer_free(dst, shared);
}

/* With 3 ranks the inputs are 48, 54 and 60 times the scale, where 64 would be past FLT_MAX. */
TEST(a_mean_that_divides_first_does_not_overflow)
{
    run_jobs_with("000 010 201", "[tuning]\navg = before\n", check_means, &(float){0x1p122F});
}

static void check_prefix_mean(struct rank *rank)
{
    float value = 6.0F * (float)rank->rank;
    CHECK_OK(colld_scan(rank->group, COLLD_IN_PLACE, &value, 1, COLLD_FLOAT32, COLLD_AVG, NULL));
    CHECK(value == 3.0F * (float)rank->rank);
}

TEST(a_scans_mean_is_of_its_prefix_even_where_means_divide_first)
{
    run_jobs_with("000 010", "[tuning]\navg = before\n", check_prefix_mean, NULL);
}

/* Each node in turn has rank 0, and the jobs' names give them different coordinators. */
TEST(nodes_whose_rules_and_tuning_differ_still_agree)
{
    const char *const layouts[] = {"012", "1201", "21021"};
    CLEANUP(free) char *some = forcing_rules(1, 0);
    CLEANUP(free) char *others = forcing_rules(2, 1);
    const char *tuning = "[tuning]\nlatency = 5ms\nradix = 3\n";

    cluster_start((struct cluster_options){.nodes = 3, .node_configs = {some, tuning, others}});
    for (size_t i = 0; i < LENGTH(layouts); i++)
        job_finish(job_start(layouts[i], check_random_calls, &(int){150}));
    cluster_stop();
}

TEST(nodes_that_differ_on_when_to_divide_still_agree)
{
    cluster_start((struct cluster_options){.nodes = 2, .node_configs[1] = "[tuning]\navg = before\n"});
    job_finish(job_start("010", check_means, &(float){1}));
    job_finish(job_start("101", check_means, &(float){1}));
    cluster_stop();
}

TEST(several_workers_serve_several_jobs_at_once)
{
    cluster_start((struct cluster_options){.nodes = 3, .config = "[daemon]\nworkers = 3\n"});
    jobs_at_once("012 00 210 1122 02 1021", check_random_calls, &(int){150});
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(random_calls_are_right_on_one_node),
        CLUSTER_TEST(random_calls_are_right_across_nodes),
        CLUSTER_TEST(every_algorithm_is_right_on_three_nodes),
        CLUSTER_TEST(every_algorithm_is_right_on_five_nodes),
        CLUSTER_TEST(a_mean_that_divides_first_does_not_overflow),
        CLUSTER_TEST(a_scans_mean_is_of_its_prefix_even_where_means_divide_first),
        CLUSTER_TEST(nodes_whose_rules_and_tuning_differ_still_agree),
        CLUSTER_TEST(nodes_that_differ_on_when_to_divide_still_agree),
        CLUSTER_TEST(several_workers_serve_several_jobs_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
