/* What collctl shows for a job whose daemon restarts. The job survives only under the harness's service
 * manager. */
#include <signal.h>

#include "tests/harness/background_job.h"
#include "tests/harness/sample.h"

/* Whether collctl prints the text. */
static bool shows(int node, const char *verb, const char *text)
{
    char path[128];
    snprintf(path, sizeof(path), "%s/shown", cluster.directory);
    const pid_t pid = child_fork();
    if (pid == 0) {
        if (freopen(path, "w", stdout))
            execl(COLLCTL, "collctl", "--socket", cluster.nodes[node].socket, verb, NULL);
        _exit(127);
    }
    child_wait(pid);
    const bool shown = file_contains(path, text);
    unlink(path);
    return shown;
}

/* Makes one call at once, and another when the test raises job->count. Leaves when the count rises again. */
static void call_when_told(struct rank *rank)
{
    for (int step = 0; step < 2; step++) {
        job_await(rank->job, step);
        CHECK_OK(colld_barrier(rank->group, NULL));
    }
    job_await(rank->job, 2);
}

TEST(a_group_is_paused_meanwhile_and_its_counts_start_afresh)
{
    cluster_start((struct cluster_options){.nodes = 2, .managed = true});
    struct job *job = job_start("011", call_when_told, NULL);
    struct manager *manager = cluster.nodes[1].manager;
    EVENTUALLY(shows(1, "metrics", "\"barrier\"} 2\n"));

    manager->holds_back = true;
    kill(manager->daemon, SIGTERM);
    EVENTUALLY(!manager->daemon);
    EVENTUALLY(shows(0, "groups", " paused "));
    assert_true(shows(0, "top", " paused "));
    assert_true(shows(0, "metrics", "\"paused\"} 1\n"));
    assert_true(shows(0, "why", "it is paused while a node's daemon restarts"));

    manager->holds_back = false;
    EVENTUALLY(manager->starts == 2);
    assert_false(shows(1, "metrics", "\"barrier\""));
    job->count++;
    EVENTUALLY(shows(1, "metrics", "\"barrier\"} 2\n"));
    job->count++;
    job_finish(job);
    cluster_stop();
}

static pid_t start_top(int node)
{
    const pid_t pid = child_fork();
    if (pid == 0) {
        if (freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr))
            execl(COLLCTL, "collctl", "--socket", cluster.nodes[node].socket, "top", "-n", "1000000",
                  "--interval", "50ms", NULL);
        _exit(127);
    }
    return pid;
}

/* Each frame dials the node that is away, and that dial fails. */
TEST(top_neither_ends_at_restarts_nor_disturbs_them)
{
    cluster_start((struct cluster_options){.nodes = 3, .managed = true});
    struct job *job = job_start("012", background_job, NULL);
    const pid_t tops[] = {start_top(0), start_top(1), start_top(2)};
    for (int i = 0; i < (int)number_from_environment("RESTARTS", 12); i++) {
        background_job_await(job);
        node_restart(i % cluster.size, SIGTERM);
    }
    background_job_stop(job);
    for (size_t i = 0; i < LENGTH(tops); i++) {
        kill(tops[i], SIGTERM);
        assert_int_equal(child_wait(tops[i]), 0);
    }
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_group_is_paused_meanwhile_and_its_counts_start_afresh),
        CLUSTER_TEST(top_neither_ends_at_restarts_nor_disturbs_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
