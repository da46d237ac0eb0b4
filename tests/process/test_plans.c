/* The life of a persistent call. Its results are checked with the other random calls. */
#include "tests/harness/sample.h"

static colld_plan *prepare(const struct rank *rank, const struct sample *sample)
{
    colld_plan *plan;
    CHECK_OK(call_function(rank->group, &sample->arguments, NULL, &plan));
    return plan;
}

static colld_status start_and_wait(const colld_plan *plan, bool blocking)
{
    colld_request *request = NULL;
    const colld_status status = colld_start(plan, blocking ? NULL : &request);
    return status == COLLD_OK && !blocking ? colld_wait(request, -1) : status;
}

static void start_after_leaving(struct rank *rank)
{
    const struct call_spec spec = {ALLTOALLV, .count = 100};
    CLEANUP(sample_free) struct sample *sample = sample_new(spec, rank->rank, rank->size, rank->rank % 2);
    colld_plan *plan = prepare(rank, sample);
    CHECK_OK(colld_start(plan, NULL));
    colld_leave(TAKE(rank->group));

    sample_reset(sample);
    for (int blocking = 0; blocking < 2; blocking++)
        CHECK_FAILS(start_and_wait(plan, blocking), COLLD_ERR_ABORTED, "left the group");
    CHECK(sample_is_untouched(sample));
    colld_plan_free(plan);

    colld_plan_free(NULL);
    CHECK_FAILS(colld_start(NULL, NULL), COLLD_ERR_ARGUMENT, "NULL");
}

TEST(a_plan_outlives_its_group_but_cannot_be_started)
{
    run_job("00 01", true, start_after_leaving, NULL);
}

/* Rank 1's call has a NULL buffer or NULL counts. */
static void start_bad_plans(struct rank *rank)
{
    const bool odd = rank->rank == 1;
    for (enum function function = BCAST; function < FUNCTIONS; function++) {
        const struct call_spec spec = {function, 100, .root = 1};
        CLEANUP(sample_free) struct sample *sample = sample_new(spec, rank->rank, rank->size, function % 2);
        if (odd && functions[function].varies)
            sample->arguments.counts[SRC] = sample->arguments.counts[DST] = NULL;
        else if (odd)
            *sample_pointer(sample, SRC) = NULL;

        colld_plan *plan = prepare(rank, sample);
        for (unsigned turn = 0; turn < CALL_MODES; turn++) {
            CHECK_FAILS(start_and_wait(plan, call_mode_of(turn, rank->rank).blocking),
                        odd ? COLLD_ERR_ARGUMENT : COLLD_ERR_MISMATCH, "NULL");
            CHECK(last_error_names(rank->job, 1));
            CHECK_OK(sample_run(rank, spec, call_mode_of(turn, rank->rank)));
        }
        CHECK(sample_is_untouched(sample));
        colld_plan_free(plan);
    }
}

TEST(a_bad_argument_fails_each_start_on_every_rank)
{
    run_jobs("000 012", start_bad_plans, NULL);
}

static void start_on_freed_memory(struct rank *rank)
{
    uint32_t *data = buffer_new(KIB, true);
    colld_plan *plan;
    CHECK_OK(colld_prepare_bcast(rank->group, data, KIB, COLLD_BYTE, 0, &plan));
    CHECK_OK(colld_start(plan, NULL));
    if (rank->rank == 1)
        colld_free(data);
    CHECK_FAILS(colld_start(plan, NULL), rank->rank ? COLLD_ERR_ARGUMENT : COLLD_ERR_MISMATCH,
                "or was freed");
    colld_plan_free(plan);
}

TEST(a_start_notices_that_its_buffer_has_been_freed)
{
    run_job("00 01", true, start_on_freed_memory, NULL);
}

/* The others come only when rank 0 has freed its plans, whose memory each next one is likely to reuse. */
static void free_in_flight(struct rank *rank)
{
    struct sample *samples[2 * FUNCTIONS];
    colld_request *requests[LENGTH(samples)];

    job_await(rank->job, rank->rank != 0);
    for (uint32_t i = 0; i < LENGTH(samples); i++) {
        const struct call_spec spec = {i / 2, 100 + i, .salt = i};
        samples[i] = sample_new(spec, rank->rank, rank->size, i % 2);
        colld_plan *plan = prepare(rank, samples[i]);
        CHECK_OK(colld_start(plan, &requests[i]));
        colld_plan_free(plan);
    }
    rank->job->count++;
    for (size_t i = 0; i < LENGTH(samples); i++)
        sample_finish(samples[i], requests[i]);
}

TEST(calls_carry_on_when_their_plan_is_freed)
{
    run_jobs("000 010", free_in_flight, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_plan_outlives_its_group_but_cannot_be_started),
        CLUSTER_TEST(a_bad_argument_fails_each_start_on_every_rank),
        CLUSTER_TEST(a_start_notices_that_its_buffer_has_been_freed),
        CLUSTER_TEST(calls_carry_on_when_their_plan_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
