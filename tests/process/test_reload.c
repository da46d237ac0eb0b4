/* A reload changes what new jobs get, and leaves running ones alone. */
#include "tests/harness/background_job.h"

static Pb__Reply *reload(int node)
{
    Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_RELOAD);
    assert_non_null(reply);
    return reply;
}

static void assert_names(char *const *names, size_t count, const char *expected)
{
    char text[256] = "";
    for (size_t i = 0, length = 0; i < count; i++)
        length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%s", i ? " " : "", names[i]);
    assert_string_equal(text, expected);
}

static void reload_expecting(int node, const char *applied, const char *deferred)
{
    CLEANUP(message_free) Pb__Reply *reply = reload(node);
    assert_string_equal(reply->error, "");
    assert_names(reply->reload->applied, reply->reload->n_applied, applied);
    assert_names(reply->reload->deferred, reply->reload->n_deferred, deferred);
}

static void be_refused(struct rank *rank)
{
    CHECK_FAILS(colld_join(rank->job->name, 0, 1, &rank->group), COLLD_ERR_LIMIT, "limit of 1 groups");
}

static void call_once(struct rank *rank)
{
    uint32_t data[5000];
    CHECK_OK(pattern_allreduce(rank->group, data, LENGTH(data), 1, true));
}

TEST(limits_tuning_and_log_level_apply_to_new_groups)
{
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *jobs[] = {job_start("01", background_job, NULL), job_start("001", background_job, NULL)};
    background_job_await(jobs[0]);
    background_job_await(jobs[1]);
    reload_expecting(0, "", "");

    node_configure(
        0, (struct cluster_options){.daemon_keys = "log_level = debug\nworkers = 2",
                                    .config = "[limits]\ngroups_per_user = 1\n[rule all]\ndepth = 1\n"});
    reload_expecting(0, "log_level groups_per_user [rule]", "workers");
    job_finish(job_start_unjoined("0", be_refused, NULL));
    background_job_stop(jobs[0]);
    background_job_stop(jobs[1]);
    EVENTUALLY(node_is_idle(0));
    assert_true(node_logged(0, "leaves after"));
    job_finish(job_start("01", call_once, NULL));
    cluster_stop();
}

TEST(a_bad_file_is_refused_and_the_old_settings_stay)
{
    cluster_start((struct cluster_options){.nodes = 1});
    node_configure(
        0, (struct cluster_options){.config = "[limits]\ngroups_per_user = 1\nmemory_per_usr = 1G\n"});
    CLEANUP(message_free) Pb__Reply *reply = reload(0);
    assert_int_not_equal(reply->result, PB__STATUS__OK);
    assert_non_null(strstr(reply->error, "did you mean \"memory_per_user\""));

    struct job *running = job_start("0", background_job, NULL);
    background_job_await(running);
    job_finish(job_start("0", call_once, NULL));
    background_job_stop(running);
    cluster_stop();
}

/* Gives the first `count` nodes a list of only themselves. */
static void list_nodes(int count)
{
    const int size = cluster.size;
    cluster.size = count;
    for (int node = 0; node < count; node++)
        node_configure(node, (struct cluster_options){0});
    cluster.size = size;
}

static uint32_t nodes_known(int node)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_STATUS);
    return reply->status->nodes;
}

TEST(nodes_come_and_go_under_running_jobs)
{
    cluster_start((struct cluster_options){.nodes = 3, .unstarted = true});
    list_nodes(2);
    node_start(0);
    node_start(1);
    struct job *old = job_start("01", background_job, NULL);
    background_job_await(old);

    list_nodes(3);
    node_start(2);
    reload_expecting(0, "nodes", "");
    reload_expecting(1, "nodes", "");
    struct job *wide = job_start("012", background_job, NULL);
    background_job_await(wide);
    assert_int_equal(nodes_known(0), 3);

    list_nodes(2);
    reload_expecting(0, "nodes", "");
    reload_expecting(1, "nodes", "");
    assert_int_equal(nodes_known(0), 2);
    background_job_stop(wide);
    node_stop(2);
    for (int i = 0; i < 8; i++)
        job_finish(job_start("10", call_once, NULL));
    background_job_stop(old);
    cluster_stop();
}

TEST(a_list_without_this_node_is_refused)
{
    cluster_start((struct cluster_options){.nodes = 3});
    cluster.size = 2;
    node_configure(2, (struct cluster_options){0});
    cluster.size = 3;
    CLEANUP(message_free) Pb__Reply *reply = reload(2);
    assert_non_null(strstr(reply->error, "no longer lists this one"));
    assert_int_equal(nodes_known(2), 3);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(limits_tuning_and_log_level_apply_to_new_groups),
        CLUSTER_TEST(a_bad_file_is_refused_and_the_old_settings_stay),
        CLUSTER_TEST(nodes_come_and_go_under_running_jobs),
        CLUSTER_TEST(a_list_without_this_node_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
