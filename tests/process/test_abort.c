/* colld_abort fails its group everywhere, and nothing else. */
#include <pthread.h>
#include <sys/wait.h>

#include "tests/harness/results.h"
#include "tests/harness/survival.h"

#define ABORTING_RANK 1

static void check_aborted(const struct rank *rank, colld_status status, const char *reason)
{
    CHECK(status == COLLD_ERR_ABORTED && last_error_names(rank->job, ABORTING_RANK));
    CHECK(last_error_has("%s", reason));
}

/* Each rank stays until all have the error, so that none learns of the abort from another's exit. */
static void stay_for_the_others(const struct rank *rank, int count)
{
    rank->job->count++;
    job_await(rank->job, count);
}

struct abort_reason {
    const char *given, *heard;
};

static void abort_while_others_wait(struct rank *rank)
{
    const struct abort_reason *abort_reason = rank->argument;
    colld_request *requests[3];
    CHECK_OK(colld_barrier(rank->group, NULL));
    for (size_t i = 0; i < LENGTH(requests) && rank->rank != ABORTING_RANK; i++)
        CHECK_OK(colld_barrier(rank->group, &requests[i]));
    stay_for_the_others(rank, rank->size);

    if (rank->rank == ABORTING_RANK)
        CHECK_OK(colld_abort(rank->group, abort_reason->given));
    for (size_t i = 0; i < LENGTH(requests) && rank->rank != ABORTING_RANK; i++)
        check_aborted(rank, colld_wait(requests[i], -1), abort_reason->heard);
    check_aborted(rank, colld_barrier(rank->group, NULL), abort_reason->heard);
    CHECK(rank->rank == ABORTING_RANK || !strpbrk(colld_last_error(), "\033\n"));
    stay_for_the_others(rank, 2 * rank->size);
}

TEST(an_abort_fails_unfinished_and_later_calls_with_its_rank_and_reason)
{
    run_jobs("000 0101 01234", abort_while_others_wait,
             &(struct abort_reason){"100%s diverged", "100%s diverged"});
}

TEST(an_abort_works_whatever_its_reason_is)
{
    /* Wherever a long reason is truncated, the cut is inside a character for one of these. */
    static char endless[100000] = "x";
    for (size_t i = 1; i + 2 < sizeof(endless); i += 2)
        memcpy(&endless[i], "\xc3\xa9", 3);
    const struct abort_reason abort_reasons[] = {
        {NULL, "abort"},           {"", "abort"},          {endless, "x\xc3\xa9"},
        {endless + 1, "\xc3\xa9"}, {"a\033[2J\n\xff", ""},
    };

    cluster_start((struct cluster_options){.nodes = 2});
    for (size_t i = 0; i < LENGTH(abort_reasons); i++)
        job_finish(job_start("001", abort_while_others_wait, &abort_reasons[i]));
    cluster_stop();
}

static void note_waiting(void *job)
{
    ((struct job *)job)->count = MAX(((struct job *)job)->count, 1);
}

static void *abort_when_waiting(void *context)
{
    const struct rank *rank = context;
    job_await(rank->job, 1);
    CHECK_OK(colld_abort(rank->group, "watchdog"));
    return NULL;
}

/* The other ranks call only after the abort, so nothing else can unblock the aborting rank's first thread. */
static void abort_from_a_thread(struct rank *rank)
{
    const size_t count = *(const size_t *)rank->argument;
    CLEANUP(free) uint32_t *data = buffer_new(count * sizeof(*data), false);
    if (rank->rank != ABORTING_RANK) {
        job_await(rank->job, 2);
        check_aborted(rank, sum_until_failure(rank->group, count, NULL), "watchdog");
        return;
    }

    pthread_t watchdog;
    colld_set_idle(note_waiting, rank->job);
    CHECK(pthread_create(&watchdog, NULL, abort_when_waiting, rank) == 0);
    check_aborted(rank, pattern_allreduce(rank->group, data, count, 0, true), "watchdog");
    pthread_join(watchdog, NULL);
    rank->job->count++;
}

TEST(a_thread_can_abort_a_group_in_which_another_is_blocked)
{
    run_jobs("00 010", abort_from_a_thread, &(size_t){2});
    run_jobs("00 010", abort_from_a_thread, &(size_t){MIB});
}

static void *abort_soon(void *context)
{
    const struct rank *rank = context;
    job_await(rank->job, rank->size);
    usleep(700 * (unsigned)(rank->job->number % 10));
    CHECK_OK(colld_abort(rank->group, "enough"));
    return NULL;
}

/* The same processes have another group, on the same connections. */
static void abort_in_mid_transfer(struct rank *rank)
{
    const struct loss_case *loss_case = rank->argument;
    uint32_t *data = buffer_new(loss_case->count * sizeof(*data), loss_case->shared);
    colld_group *other;
    colld_status status;
    pthread_t aborter;
    const bool quits = rank->rank == ABORTING_RANK;

    CHECK_OK(colld_split(rank->group, 0, 0, &other));
    CHECK(!quits || pthread_create(&aborter, NULL, abort_soon, rank) == 0);
    for (uint32_t salt = 0;
         !(status = pattern_allreduce(rank->group, data, loss_case->count, salt, loss_case->blocking));
         salt++)
        rank->job->count += salt == 0;
    pattern_fill(data, loss_case->count, 0, 1);
    check_aborted(rank, status, "enough");
    CHECK(!quits || pthread_join(aborter, NULL) == 0);

    colld_leave(rank->group);
    rank->group = other;
    check_members(rank, job_ranks(rank->job));
    CHECK(pattern_is_summed(data, loss_case->count, 1, 1));
    buffer_free(data, loss_case->shared);
}

TEST(an_abort_in_mid_transfer_gives_back_the_buffers_and_harms_no_other_group)
{
    cluster_start((struct cluster_options){.nodes = 3});
    struct job *bystander = job_start("012", check_random_calls, &(int){200});
    for (int i = 0; i < 12; i++) {
        const struct loss_case loss_case = {MIB, .shared = i & 1, .blocking = i & 2};
        job_finish(job_start(i < 4 ? "000" : "0120", abort_in_mid_transfer, &loss_case));
    }
    job_finish(bystander);
    cluster_stop();
}

static void misuse_in_a_child(struct rank *rank)
{
    colld_group *shrunk = NULL;
    int status;
    const pid_t child = fork();
    if (child == 0) {
        CHECK_FAILS(colld_abort(rank->group, NULL), COLLD_ERR_ARGUMENT, "forked");
        CHECK_FAILS(colld_shrink(rank->group, &shrunk), COLLD_ERR_ARGUMENT, "forked");
        CHECK_FAILS(colld_lost_ranks(rank->group, NULL, 0), -1, "forked");
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    CHECK_FAILS(colld_abort(NULL, NULL), COLLD_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(colld_shrink(NULL, &shrunk), COLLD_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(colld_shrink(rank->group, NULL), COLLD_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(colld_lost_ranks(NULL, NULL, 0), -1, "NULL");
    check_members(rank, job_ranks(rank->job));
}

TEST(an_abort_or_shrink_by_a_forked_child_or_of_null_disturbs_nothing)
{
    run_job("01", true, misuse_in_a_child, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(an_abort_fails_unfinished_and_later_calls_with_its_rank_and_reason),
        CLUSTER_TEST(an_abort_works_whatever_its_reason_is),
        CLUSTER_TEST(a_thread_can_abort_a_group_in_which_another_is_blocked),
        CLUSTER_TEST(an_abort_in_mid_transfer_gives_back_the_buffers_and_harms_no_other_group),
        CLUSTER_TEST(an_abort_or_shrink_by_a_forked_child_or_of_null_disturbs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
