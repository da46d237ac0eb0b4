/* Clusters that are set up wrongly, or whose nodes fail while a group forms. */
#include <fcntl.h>
#include <signal.h>

#include "tests/harness/results.h"

static void join_alone(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "1s", 1);
    CHECK_FAILS(colld_join(rank->job->name, rank->rank, 2, &rank->group), COLLD_ERR_TIMEOUT,
                "rank %d never joined", !rank->rank);
    rank->job->count += last_error_has("is unreachable: it has another cluster key");
    CHECK(last_error_has("is unreachable") || last_error_has("collctl peers"));
}

TEST(a_peer_with_another_key_is_refused_and_everyone_hears_why)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    node_write_key(1, 'b');
    node_start(0);
    node_start(1);
    struct job *job = job_start_unjoined("01", join_alone, NULL);
    job_await(job, 1);
    job_finish(job);
    EVENTUALLY(node_logged(0, "another cluster key") && node_logged(1, "another cluster key"));
    cluster_stop();
}

/* Continues the last line of a node's file, which is its list of nodes. */
static void extend_config(int node, const char *text)
{
    CLEANUP(close) const int fd = open(cluster.nodes[node].config, O_WRONLY | O_CLOEXEC);
    lseek(fd, -1, SEEK_END);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

TEST(node_lists_that_differ_are_warned_of)
{
    char extra[32];
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    snprintf(extra, sizeof(extra), " 127.0.0.1:%d", cluster.dead_port);
    extend_config(1, extra);
    node_start(0);
    node_start(1);
    job_finish(job_start("01", check_random_calls, &(int){3}));
    assert_true(node_logged(0, "another list of nodes") && node_logged(1, "another list of nodes"));
    cluster_stop();
}

TEST(a_device_that_is_not_there_stops_the_daemon)
{
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    extend_config(1, "\ndevices = nothing0");
    assert_int_equal(node_run(1, "--log-level", "error"), 1);
    assert_true(node_logged(1, "no device nothing0"));
    cluster_stop();
}

static void join_and_wait(struct rank *rank)
{
    colld_join(rank->job->name, 0, 2, &rank->group);
}

TEST(a_name_server_that_does_not_answer_holds_nothing_else_up)
{
    char flag[128], extra[32];
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    snprintf(flag, sizeof(flag), "%s/resolver", cluster.directory);
    snprintf(extra, sizeof(extra), " slow.invalid:%d", cluster.dead_port);
    extend_config(0, extra);
    setenv("SLOW_RESOLVER", flag, 1);
    setenv("LD_PRELOAD", SLOW_RESOLVER, 1);
    node_start(0);
    unsetenv("LD_PRELOAD");

    /* Sooner or later, a name has its coordinator on that node. */
    close(open(flag, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    for (int tries = 0; !file_contains(flag, "stuck"); tries++) {
        assert_true(tries < 200);
        struct job *waiting = job_start_unjoined("0", join_and_wait, NULL);
        EVENTUALLY(file_contains(flag, "stuck") || node_waiting_ranks(0) == 1);
        job_kill_rank(waiting, 0);
        job_finish(waiting);
    }
    job_finish(job_start("00", check_random_calls, &(int){3}));
    cluster_stop();
}

static void keep_dialling(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "1ms", 1);
    for (unsigned turn = 0;; turn++) {
        char name[32];
        snprintf(name, sizeof(name), "dial%d-%u", rank->rank, turn);
        CHECK(colld_join(name, 0, 2, &rank->group) != COLLD_OK);
    }
}

/* With other keys no link lasts, so each of these joins has node 0 dialled again. */
TEST(a_daemon_stops_cleanly_while_it_is_being_dialled)
{
    cluster_start((struct cluster_options){.nodes = 4, .unstarted = true});
    node_write_key(0, 'b');
    for (int node = 1; node < cluster.size; node++)
        node_start(node);
    struct job *job = job_start_unjoined("123123123", keep_dialling, NULL);

    for (int round = 0; round < 60; round++) {
        node_start(0);
        usleep(500 * (round % 20));
        node_stop(0);
    }
    for (int rank = 0; rank < job->size; rank++)
        job_kill_rank(job, rank);
    job_finish(job);
    cluster_stop();
}

/* The tests below need node 0 to be the coordinator, and to have node 1's offer. */
struct subgroup {
    char name[32];
    int rank;
    rank_main *then;
};

static void join_subgroup(struct rank *process)
{
    const struct subgroup *subgroup = process->argument;
    process->job->notes[0] = colld_join(subgroup->name, subgroup->rank, 2, &process->group);
    if (subgroup->then)
        subgroup->then(process);
}

static void join_subgroup_briefly(struct rank *process)
{
    setenv("COLLD_TIMEOUT", "1ms", 1);
    join_subgroup(process);
}

static void note_if_offered(struct rank *process)
{
    process->job->count = last_error_has("that rank is taken") ? 2 : 1;
}

/* Leaves `subgroup->rank` waiting on node 1, which is frozen. Node 0 knows of that rank only if it is the
 * coordinator. */
static struct job *freeze_with_offer(struct subgroup *subgroup)
{
    for (int attempt = 0;; attempt++) {
        snprintf(subgroup->name, sizeof(subgroup->name), "subgroup%d", attempt);
        struct job *waiting = job_start_unjoined("1", join_subgroup, subgroup);
        EVENTUALLY(node_waiting_ranks(1) == 1);
        usleep(100000);
        kill(cluster.nodes[1].pid, SIGSTOP);

        struct subgroup probe = *subgroup;
        probe.then = note_if_offered;
        struct job *twin = job_start_unjoined("0", join_subgroup_briefly, &probe);
        job_await(twin, 1);
        const bool offered = twin->count == 2;
        job_finish(twin);
        if (offered)
            return waiting;

        kill(cluster.nodes[1].pid, SIGCONT);
        job_kill_rank(waiting, 0);
        job_finish(waiting);
        EVENTUALLY(node_waiting_ranks(1) == 0);
    }
}

static void join_beside_another_group(struct rank *process)
{
    colld_group *other;
    CHECK_OK(colld_join("other", 0, 1, &other));
    join_subgroup_briefly(process);

    CHECK(process->job->notes[0] == COLLD_OK);
    CHECK_FAILS(colld_barrier(process->group, NULL), COLLD_ERR_TIMEOUT, "waiting for the daemon on %s",
                cluster.nodes[1].name);
    CHECK_OK(colld_barrier(other, NULL));
    colld_leave(other);
}

TEST(a_node_that_freezes_in_a_join_is_named_and_harms_no_other_group)
{
    struct subgroup frozen = {.rank = 1};
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *waiting = freeze_with_offer(&frozen);

    struct subgroup late = frozen;
    late.rank = 0;
    job_finish(job_start_unjoined("0", join_beside_another_group, &late));
    job_kill_rank(waiting, 0);
    job_finish(waiting);
    kill(cluster.nodes[1].pid, SIGCONT);
    cluster_stop();
}

/* The daemon may see the death or the formation first, so the join or else the first call fails. */
static void hear_of_rank_0(struct rank *process)
{
    const colld_status joined = (colld_status)process->job->notes[0];
    CHECK((joined == COLLD_OK ? colld_barrier(process->group, NULL) : joined) == COLLD_ERR_RANK_LOST);
    CHECK(last_error_has("rank 0 (pid"));
}

TEST(a_rank_that_dies_as_its_group_forms_is_named)
{
    struct subgroup victim = {.rank = 0};
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *waiting = freeze_with_offer(&victim);
    job_kill_rank(waiting, 0);
    job_finish(waiting);

    struct subgroup survivor = victim;
    survivor.rank = 1;
    survivor.then = hear_of_rank_0;
    struct job *job = job_start_unjoined("0", join_subgroup, &survivor);
    EVENTUALLY(node_waiting_ranks(0) == 1);
    usleep(100000);
    kill(cluster.nodes[1].pid, SIGCONT);
    job_finish(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_peer_with_another_key_is_refused_and_everyone_hears_why),
        CLUSTER_TEST(node_lists_that_differ_are_warned_of),
        CLUSTER_TEST(a_device_that_is_not_there_stops_the_daemon),
        CLUSTER_TEST(a_name_server_that_does_not_answer_holds_nothing_else_up),
        CLUSTER_TEST(a_daemon_stops_cleanly_while_it_is_being_dialled),
        CLUSTER_TEST(a_node_that_freezes_in_a_join_is_named_and_harms_no_other_group),
        CLUSTER_TEST(a_rank_that_dies_as_its_group_forms_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
