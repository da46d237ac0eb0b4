/* The example that outlives its ranks. */
#include <fcntl.h>
#include <signal.h>

#include "tests/harness/job.h"

static char output[128];

static void become_the_solver(struct rank *rank)
{
    char *const *arguments = rank->argument, number[16];
    setenv("COLLD_JOB", rank->job->name, 1);
    snprintf(number, sizeof(number), "%d", rank->rank);
    setenv("COLLD_RANK", number, 1);
    snprintf(number, sizeof(number), "%d", rank->size);
    setenv("COLLD_SIZE", number, 1);
    CHECK(dup2(open(output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDOUT_FILENO) >= 0);
    CHECK(execv(JACOBI, arguments) == 0);
}

/* A death is RANK@STEP, or NULL. The caller frees what the job printed. */
static char *solve(const char *layout, const char *first, const char *second)
{
    const char *const arguments[] = {JACOBI, first, second, NULL};
    snprintf(output, sizeof(output), "%s/answer", cluster.directory);
    struct job *job = job_start_unjoined(layout, become_the_solver, arguments);
    for (const char *const *death = arguments + 1; *death; death++) {
        const int victim = **death - '0';
        assert_int_equal(child_wait(job->pids[victim]), SIGKILL);
        job->pids[victim] = 0;
    }
    job_finish(job);

    char *answer = NULL;
    FILE *file = fopen(output, "re");
    assert_true(getdelim(&answer, &(size_t){0}, '\0', file) > 0);
    fclose(file);
    unlink(output);
    return answer;
}

static void compare_with_an_undisturbed_run(const char *layout, const char *first, const char *second)
{
    cluster_start((struct cluster_options){.nodes = 3});
    CLEANUP(free) char *undisturbed = solve(layout, NULL, NULL), *disturbed = solve(layout, first, second);
    assert_true(strtod(strrchr(undisturbed, ' '), NULL) < 1e-6);
    assert_string_equal(disturbed, undisturbed);
    cluster_stop();
}

TEST(the_solver_outlives_a_killed_rank_and_gets_the_same_answer)
{
    compare_with_an_undisturbed_run("000", "0@1", NULL);
    compare_with_an_undisturbed_run("0120", "1@20", NULL);
}

TEST(the_solver_outlives_two_ranks_killed_one_after_the_other)
{
    compare_with_an_undisturbed_run("01201", "3@10", "0@99");
    compare_with_an_undisturbed_run("012", "1@30", "2@31");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(the_solver_outlives_a_killed_rank_and_gets_the_same_answer),
        CLUSTER_TEST(the_solver_outlives_two_ranks_killed_one_after_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
