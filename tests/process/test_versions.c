/* Daemons of different versions refuse each other, and say so.
 *
 * usage: test_versions [DIRECTORY VERSION], where the directory has the libraries of another UCX */
#include "daemon/transport/host/versions.h"
#include "tests/harness/results.h"

static const char *other_libraries, *other_ucx;

static void start_with(int node, const char *variable, const char *value)
{
    setenv(variable, value, 1);
    node_start(node);
    unsetenv(variable);
}

static void start_fake_version(int node, const char *lie)
{
    setenv("FAKE_VERSION", lie, 1);
    start_with(node, "LD_PRELOAD", FAKE_VERSION);
}

/* "1.13" */
static const char *own_ucx(void)
{
    static char release[16];
    snprintf(release, sizeof(release), "%s", UCX_VERSION);
    *strrchr(release, '.') = '\0';
    return release;
}

/* Sooner or later a name has its coordinator on the other node. */
static void join_until_told(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "20ms", 1);
    for (unsigned turn = 0; !last_error_has("is unreachable: %s", (const char *)rank->argument); turn++) {
        char name[32];
        snprintf(name, sizeof(name), "stranger%u", turn);
        CHECK(colld_join(name, 0, 2, &rank->group) == COLLD_ERR_TIMEOUT);
    }
}

static bool peers_says(int node, const char *why)
{
    CLEANUP(message_free) Pb__Reply *reply = node_ask(node, PB__REQUEST__KIND_PEERS);
    return reply->peers->n_peers == 1 && strcmp(reply->peers->peers[0]->error, why) == 0;
}

static size_t count_lines(int node)
{
    size_t lines = 0;
    FILE *log = fopen(cluster.nodes[node].log, "re");
    assert_non_null(log);
    for (int byte; (byte = fgetc(log)) != EOF;)
        lines += byte == '\n';
    fclose(log);
    return lines;
}

static void expect_refusal(int dialler, const char *its_reason, const char *other_reason)
{
    char line[256];
    job_finish(job_start_unjoined(dialler ? "1" : "0", join_until_told, its_reason));
    EVENTUALLY(peers_says(dialler, its_reason));
    for (int node = 0; node < 2; node++) {
        snprintf(line, sizeof(line), "refusing node %s: %s", cluster.nodes[!node].name,
                 node == dialler ? its_reason : other_reason);
        EVENTUALLY(node_logged(node, line));
    }
}

TEST(a_peer_of_another_protocol_is_refused_with_both_versions_named)
{
    char reason[128];
    snprintf(reason, sizeof(reason),
             "it speaks version 99 of colld's peer protocol, and this node version %d", PEER_VERSION);
    cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
    start_fake_version(0, "protocol");
    start_fake_version(1, "protocol");
    expect_refusal(0, reason, reason);
    cluster_stop();
}

static void dial_often(struct rank *rank)
{
    setenv("COLLD_TIMEOUT", "2ms", 1);
    for (int turn = 0; turn < 100; turn++) {
        char name[32];
        snprintf(name, sizeof(name), "dial%d", turn);
        CHECK(colld_join(name, 0, 2, &rank->group) == COLLD_ERR_TIMEOUT);
    }
}

/* Node 1 runs `theirs`, until it is started again like node 0. */
static void expect_callers_refused(int dialler, const char *theirs)
{
    char reasons[2][128];
    snprintf(reasons[0], sizeof(reasons[0]), "it runs UCX %s, and this node UCX %s", theirs, own_ucx());
    snprintf(reasons[1], sizeof(reasons[1]), "it runs UCX %s, and this node UCX %s", own_ucx(), theirs);
    node_start(0);
    expect_refusal(dialler, reasons[dialler], reasons[!dialler]);
    job_finish(job_start_unjoined(dialler ? "0" : "1", join_until_told, reasons[!dialler]));
    EVENTUALLY(peers_says(!dialler, reasons[!dialler]));

    const size_t lines = count_lines(0) + count_lines(1);
    job_finish(job_start_unjoined(dialler ? "1" : "0", dial_often, NULL));
    assert_in_range(count_lines(0) + count_lines(1) - lines, 0, 24);

    node_stop(1);
    job_finish(job_start_unjoined("0", join_until_told, "nothing listens there"));
    node_start(1);
    job_finish(job_start("01", check_random_calls, &(int){3}));
}

TEST(a_peer_with_another_ucx_is_refused_with_both_versions_named_whichever_dials)
{
    for (int dialler = 0; dialler < 2; dialler++) {
        cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
        start_fake_version(1, "library");
        expect_callers_refused(dialler, "1.99");
        cluster_stop();
    }
}

TEST(two_real_versions_of_ucx_name_each_other_whichever_dials)
{
    for (int dialler = 0; dialler < 2; dialler++) {
        cluster_start((struct cluster_options){.nodes = 2, .unstarted = true});
        start_with(1, "LD_LIBRARY_PATH", other_libraries);
        expect_callers_refused(dialler, other_ucx);
        cluster_stop();
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest pretended[] = {
        CLUSTER_TEST(a_peer_of_another_protocol_is_refused_with_both_versions_named),
        CLUSTER_TEST(a_peer_with_another_ucx_is_refused_with_both_versions_named_whichever_dials),
    };
    const struct CMUnitTest real[] = {CLUSTER_TEST(two_real_versions_of_ucx_name_each_other_whichever_dials)};

    if (argc < 3)
        return cmocka_run_group_tests(pretended, NULL, NULL);
    other_libraries = argv[1];
    other_ucx = argv[2];
    return cmocka_run_group_tests(real, NULL, NULL);
}
