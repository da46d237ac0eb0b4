/* With colld_set_early_return, a rank that receives nothing does not wait for the others. */
#include "tests/harness/reference.h"
#include "tests/harness/sample.h"

static const enum function rooted[] = {BCAST, SCATTER, REDUCE, GATHER};

static bool receives_nothing(enum function function, int root, int rank)
{
    return (rank == root) == (function == BCAST || function == SCATTER);
}

static void run(const struct rank *rank, struct call_spec spec)
{
    CHECK_OK(sample_run(rank, spec, (struct call_mode){.shared = spec.salt % 3 == 0, .blocking = true}));
}

/* The ranks that receive make each call only after the others have returned from it, and freed its
 * buffers. */
static void take_turns(struct rank *rank)
{
    const size_t counts[] = {1, 100, 2000};
    int made = 0;

    CHECK_OK(colld_set_early_return(rank->group, true));
    for (uint32_t call = 0; call < 24; call++) {
        const struct call_spec spec = {rooted[call % 4], counts[call % 3], (int)call / 4 % rank->size,
                                       .salt = call};
        const int early = receives_nothing(spec.function, 0, 0) ? 1 : rank->size - 1;

        job_await(rank->job, made + (receives_nothing(spec.function, spec.root, rank->rank) ? 0 : early));
        run(rank, spec);
        rank->job->count++;
        made += rank->size;
    }
    CHECK_OK(colld_flush(rank->group));
}

TEST(ranks_that_receive_nothing_return_before_the_others_call)
{
    run_jobs("00 000 01 0120", take_turns, NULL);
}

/* Runs of one call go round the slots and cells, while ranks fall behind in turn. */
static void run_ahead(struct rank *rank)
{
    const size_t counts[] = {1, 1, 30, 400, 600, 5000, 40000};
    uint64_t state = 1;

    CHECK_OK(colld_set_early_return(rank->group, true));
    for (uint32_t turn = 0, salt = 0; turn < 150; turn++) {
        const uint64_t bits = random_next(&state);
        struct call_spec spec = {bits % 4 ? rooted[bits / 4 % 4] : bits / 4 % FUNCTIONS,
                                 counts[(bits >> 16) % LENGTH(counts)], (int)((bits >> 24) % rank->size),
                                 .salt = salt};
        const uint32_t calls = bits >> 32 & 1                     ? 1
                               : spec.count == 1 && turn % 8 == 0 ? 2500
                               : spec.count < 1000                ? 70
                                                                  : 3;

        if ((int)((bits >> 40) % rank->size) == rank->rank)
            usleep(500);
        for (uint32_t call = 0; call < calls; call++) {
            spec.salt = salt++;
            CHECK_OK(sample_run(rank, spec, (struct call_mode){salt % 2, salt % 37 != (uint32_t)rank->rank}));
        }
    }
    CHECK_OK(colld_flush(rank->group));
}

TEST(a_rank_that_runs_ahead_overwrites_nothing_that_others_still_need)
{
    run_jobs("00 000 01 0120", run_ahead, NULL);
    run_job_with("00 01", (struct cluster_options){.config = "[limits]\ncalls_in_flight = 1\n"}, run_ahead,
                 NULL);
}

static void bcast_too_much(const struct rank *rank)
{
    uint32_t data[2] = {0};
    const colld_status status =
        colld_bcast(rank->group, data, rank->rank == 0 ? 2 : 1, COLLD_UINT32, 0, NULL);
    CHECK(status == (rank->rank == 0 ? COLLD_OK : COLLD_ERR_MISMATCH));
}

static void check_told(const struct rank *rank, colld_status status, int call)
{
    CHECK(status == (rank->rank == 0 ? COLLD_ERR_MISMATCH : COLLD_OK));
    CHECK(rank->rank != 0 || (last_error_has("bcast #%d in", call) && last_error_names(rank->job, 0)));
}

static void mismatch(struct rank *rank)
{
    uint32_t data[20000];
    CHECK_OK(colld_set_early_return(rank->group, true));

    bcast_too_much(rank);
    CHECK_OK(colld_barrier(rank->group, NULL));
    check_told(rank, colld_early_error(rank->group), 1);
    bcast_too_much(rank);
    CHECK_OK(pattern_allreduce(rank->group, data, LENGTH(data), 1, true));
    check_told(rank, colld_early_error(rank->group), 3);
    bcast_too_much(rank);
    CHECK_OK(pattern_allreduce(rank->group, data, 1, 2, false));
    check_told(rank, colld_early_error(rank->group), 5);
    bcast_too_much(rank);
    check_told(rank, colld_flush(rank->group), 7);

    CHECK_OK(colld_flush(rank->group));
    CHECK_OK(pattern_allreduce(rank->group, data, 1, 3, true));
}

TEST(later_calls_succeed_and_the_mismatch_is_reported_once)
{
    run_jobs("000 010 012", mismatch, NULL);
}

static void leave_instead(struct rank *rank)
{
    if (rank->rank == 1)
        return job_await(rank->job, 1);

    CHECK_OK(colld_set_early_return(rank->group, true));
    CHECK_OK(colld_bcast(rank->group, &(uint32_t){0}, 1, COLLD_UINT32, 0, NULL));
    rank->job->count++;
    CHECK_FAILS(colld_flush(rank->group), COLLD_ERR_RANK_LOST, "bcast #1 in");
}

TEST(a_flush_reports_a_rank_that_never_made_the_call)
{
    run_jobs("00 01", leave_instead, NULL);
}

static void exit_at_once(struct rank *rank)
{
    CHECK_OK(colld_set_early_return(rank->group, true));
    if (rank->rank != 0)
        EVENTUALLY(node_logged(rank->job->nodes[rank->rank], "has died"));
    for (uint32_t call = 0; call < 3; call++)
        run(rank, (struct call_spec){BCAST, 100, .salt = call});
    if (rank->rank == 0)
        _exit(0);
}

TEST(a_root_may_exit_before_the_others_have_made_its_calls)
{
    run_jobs("00", exit_at_once, NULL);
    run_jobs("01", exit_at_once, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(ranks_that_receive_nothing_return_before_the_others_call),
        CLUSTER_TEST(a_rank_that_runs_ahead_overwrites_nothing_that_others_still_need),
        CLUSTER_TEST(later_calls_succeed_and_the_mismatch_is_reported_once),
        CLUSTER_TEST(a_root_may_exit_before_the_others_have_made_its_calls),
        CLUSTER_TEST(a_flush_reports_a_rank_that_never_made_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
