/* A call on which ranks disagree fails on all of them, writes nothing, and leaves the group whole. */
#include "tests/harness/job.h"

#define LARGE ((size_t)300000)

enum pointer {
    SOUND,
    NULL_INPUT,
    NULL_OUTPUT,
    OUTPUT_IN_PLACE,
    SHORT_INPUT,
    SHORT_OUTPUT,
    FREED,
    OVERLAPPING
};

struct call {
    enum {
        ALLREDUCE,
        BCAST,
        BARRIER
    } collective;
    size_t count;
    colld_type type;
    colld_op op;
    int root;
    enum pointer pointer;
};

struct quarrel {
    struct call usual, odd;
    const char *complaint, *contrast; /* the second follows ", where rank N " */
};

#define INTS(n) .count = (n), .type = COLLD_INT32

static const struct quarrel disagreements[] = {
    {{INTS(8)}, {INTS(4)}, "passed 4 int32", "passed 8"},
    {{INTS(4)}, {INTS(0)}, "passed 0 int32", "passed 4"},
    {{INTS(2)}, {INTS(LARGE)}, "passed 300000 int32", "passed 2"},
    {{INTS(LARGE)}, {INTS(1000)}, "passed 1000 int32", "passed 300000"},
    {{INTS(LARGE)}, {INTS(LARGE - 1)}, "passed 299999 int32", "passed 300000"},
    {{INTS(1000)}, {.count = 1000, .type = COLLD_FLOAT32}, "passed 1000 float32", "passed 1000 int32"},
    {{INTS(LARGE)}, {INTS(LARGE), .op = COLLD_MAX}, "passed op MAX", "passed SUM"},
    {{BCAST, INTS(LARGE)}, {BCAST, INTS(LARGE), .root = 1}, "passed root 1", "passed root 0"},
    {{INTS(5)}, {BCAST, INTS(5)}, "called bcast", "called allreduce"},
    {{.collective = BARRIER}, {INTS(LARGE)}, "called allreduce", "called barrier"},
    {.complaint = NULL},
};

static const struct quarrel bad_arguments[] = {
    {{INTS(4)}, {.count = 4, .type = 1000}, "passed type 1000, which is no colld_type", "passed 4 int32"},
    {{INTS(4)}, {INTS(4), .op = -1}, "passed op -1, which is no colld_op", "passed SUM of int32"},
    {{INTS(4)}, {INTS(4), .op = COLLD_AVG}, "passed op AVG, which type int32 does not have", "passed SUM"},
    {{INTS(4)},
     {INTS(4), .op = COLLD_MINLOC},
     "passed op MINLOC, which type int32 does not have",
     "passed SUM"},
    {{BCAST, INTS(LARGE)},
     {BCAST, INTS(LARGE), .root = 99},
     "passed root 99, which is not from 0",
     "passed root 0"},
    {{BCAST, INTS(4)}, {BCAST, INTS(4), .root = -1}, "passed root -1", "passed root 0"},
    {{INTS(4)}, {INTS(SIZE_MAX / 4 + 2)}, "past the limit of 1 TiB", "passed 4 int32"},
    {{INTS(LARGE)}, {INTS(LARGE), .pointer = NULL_INPUT}, "passed a NULL input", NULL},
    {{INTS(4)}, {INTS(4), .pointer = NULL_OUTPUT}, "passed a NULL output", NULL},
    {{INTS(4)}, {INTS(4), .pointer = OUTPUT_IN_PLACE}, "passed COLLD_IN_PLACE where", NULL},
    {{INTS(LARGE)}, {INTS(LARGE), .pointer = SHORT_INPUT}, "input of 300000 int32 that overruns", NULL},
    {{INTS(4)}, {INTS(4), .pointer = SHORT_OUTPUT}, "output of 4 int32 that overruns", NULL},
    {{INTS(4)}, {INTS(4), .pointer = FREED}, "or was freed", NULL},
    {{INTS(1000)}, {INTS(1000), .pointer = OVERLAPPING}, "overlap", NULL},
    {.complaint = NULL},
};

static colld_status make_call(colld_group *group, const struct call *call, uint32_t *input, uint32_t *output,
                              bool blocking)
{
    uint32_t *cramped = colld_alloc(MIN(call->count, LARGE) * sizeof(uint32_t) - (call->count > 0));
    uint32_t *freed = colld_alloc(KIB);
    colld_free(freed);
    const void *const inputs[] = {input, NULL, input, input, cramped, input, freed, output + 1};
    void *const outputs[] = {output, output, NULL, COLLD_IN_PLACE, output, cramped, output, output};

    colld_request *request = NULL, **wanted = blocking ? NULL : &request;
    colld_status status;
    if (call->collective == BARRIER)
        status = colld_barrier(group, wanted);
    else if (call->collective == BCAST)
        status = colld_bcast(group, output, call->count, call->type, call->root, wanted);
    else
        status = colld_allreduce(group, inputs[call->pointer], outputs[call->pointer], call->count,
                                 call->type, call->op, wanted);
    colld_free(cramped);
    return request ? colld_wait(request, -1) : status;
}

static void check_quarrel(const struct rank *rank, const struct quarrel *quarrel, int odd, bool shared,
                          bool blocking)
{
    uint32_t *input = buffer_new(LARGE * sizeof(*input), shared),
             *output = buffer_new(LARGE * sizeof(*output), shared);
    const bool at_fault = rank->rank == odd && rank->argument == bad_arguments;
    pattern_fill(input, LARGE, rank->rank, 1);
    pattern_fill(output, LARGE, 0, (uint32_t)rank->rank + 2);

    CHECK_FAILS(
        make_call(rank->group, rank->rank == odd ? &quarrel->odd : &quarrel->usual, input, output, blocking),
        at_fault ? COLLD_ERR_ARGUMENT : COLLD_ERR_MISMATCH, "%s", quarrel->complaint);
    CHECK(last_error_names(rank->job, odd) && last_error_has("in group \"%s\"", rank->job->name));
    CHECK(at_fault || !quarrel->contrast ||
          last_error_has(", where rank %d %s", odd == 0, quarrel->contrast));

    CHECK_OK(pattern_allreduce(rank->group, input, odd % 2 ? LARGE : 5, 3, blocking));
    CHECK(pattern_is_summed(output, LARGE, 1, (uint32_t)rank->rank + 2));
    buffer_free(input, shared);
    buffer_free(output, shared);
}

static void check_quarrels(struct rank *rank)
{
    int turn = 0;
    for (const struct quarrel *quarrel = rank->argument; quarrel->complaint; quarrel++) {
        check_quarrel(rank, quarrel, turn++ % rank->size, false, true);
        check_quarrel(rank, quarrel, turn++ % rank->size, true, true);
        check_quarrel(rank, quarrel, turn++ % rank->size, true, false);
        check_quarrel(rank, quarrel, turn++ % rank->size, rank->rank % 2, rank->rank % 3);
        turn++;
    }
}

TEST(ranks_that_disagree_all_hear_who_is_odd)
{
    run_jobs("000 012 0110 43210 000010000", check_quarrels, disagreements);
}

TEST(a_bad_argument_fails_the_call_on_every_rank)
{
    run_jobs("000 012 0110", check_quarrels, bad_arguments);
}

static void err_and_exit(struct rank *rank)
{
    int value = 0;
    if (rank->rank == 1) {
        CHECK(colld_bcast(rank->group, NULL, 1, COLLD_INT32, 0, NULL) == COLLD_ERR_ARGUMENT);
        colld_leave(TAKE(rank->group));
        rank->job->count++;
        return;
    }
    job_await(rank->job, 1);
    usleep(50000);
    CHECK_FAILS(colld_bcast(rank->group, &value, 1, COLLD_INT32, 0, NULL), COLLD_ERR_MISMATCH,
                "passed a NULL");
    CHECK_FAILS(colld_barrier(rank->group, NULL), COLLD_ERR_RANK_LOST, "has left");
}

TEST(the_others_hear_of_a_bad_argument_even_after_its_rank_has_left)
{
    run_jobs("00 01", err_and_exit, NULL);
}

static void all_err(struct rank *rank)
{
    uint32_t value;
    for (int i = 0; i < 2500; i++)
        CHECK(colld_bcast(rank->group, &value, 1, COLLD_INT32, rank->size, NULL) == COLLD_ERR_ARGUMENT);
    CHECK_OK(pattern_allreduce(rank->group, &value, 1, 1, true));
    CHECK_OK(colld_allreduce(rank->group, NULL, NULL, 0, COLLD_INT32, COLLD_SUM, NULL));
}

TEST(any_number_of_bad_calls_leave_the_group_whole)
{
    run_jobs("0 00 01", all_err, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(ranks_that_disagree_all_hear_who_is_odd),
        CLUSTER_TEST(a_bad_argument_fails_the_call_on_every_rank),
        CLUSTER_TEST(the_others_hear_of_a_bad_argument_even_after_its_rank_has_left),
        CLUSTER_TEST(any_number_of_bad_calls_leave_the_group_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
