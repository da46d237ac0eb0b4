/* The daemon runs calls for ranks that are not inside the library. */
#include "tests/harness/sample.h"

/* Blocks that fit in a slot, that fit in one cell, and that wrap around the windows. */
static const size_t counts[] = {1, 1000, 90000};

#define CALLS (FUNCTIONS * LENGTH(counts))

static struct call_spec spec_of(const struct rank *rank, uint32_t call)
{
    return (struct call_spec){call / LENGTH(counts), counts[call % LENGTH(counts)],
                              (int)call / 2 % rank->size, .salt = call};
}

/* No rank calls the library again until every rank has seen its results. */
static void post_and_sleep(struct rank *rank)
{
    struct sample *samples[CALLS];
    colld_request *requests[CALLS];
    for (uint32_t call = 0; call < CALLS; call++) {
        samples[call] = sample_new(spec_of(rank, call), rank->rank, rank->size, true);
        requests[call] = sample_post(samples[call], rank->group);
    }

    for (size_t call = CALLS; call-- > 0;)
        EVENTUALLY(sample_is_right(samples[call]));
    rank->job->count++;
    job_await(rank->job, rank->size);

    for (size_t call = 0; call < CALLS; call++)
        sample_finish(samples[call], requests[call]);
}

TEST(results_come_to_ranks_that_sleep)
{
    run_jobs("0 000 01 0120", post_and_sleep, NULL);
}

/* The last rank has private buffers, and stays out of the library until the others have finished their
 * blocking calls. */
static void check_absence(const struct rank *rank, struct call_spec spec)
{
    static int calls;
    const int finished = ++calls * (rank->size - 1);

    if (rank->rank == rank->size - 1) {
        struct sample *sample = sample_new(spec, rank->rank, rank->size, false);
        colld_request *request = sample_post(sample, rank->group);
        job_await(rank->job, finished);
        sample_finish(sample, request);
    } else {
        CHECK_OK(sample_run(rank, spec, (struct call_mode){.blocking = true}));
        rank->job->count++;
    }
}

static void stay_away(struct rank *rank)
{
    for (uint32_t call = 0; call < CALLS; call++)
        check_absence(rank, spec_of(rank, call));
}

TEST(an_absent_rank_with_private_memory_holds_nobody_up)
{
    run_jobs("000 010 001", stay_away, NULL);
}

static void stay_away_with_nothing(struct rank *rank)
{
    for (enum function function = 0; function < FUNCTIONS; function++)
        for (int root = 0; root < rank->size && functions[function].varies; root++)
            check_absence(rank, (struct call_spec){function, 150000, root, .sparse = true});
}

TEST(an_absent_rank_with_no_data_holds_up_nobody_who_has_much)
{
    run_jobs("000 010 001", stay_away_with_nothing, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(results_come_to_ranks_that_sleep),
        CLUSTER_TEST(an_absent_rank_with_private_memory_holds_nobody_up),
        CLUSTER_TEST(an_absent_rank_with_no_data_holds_up_nobody_who_has_much),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
