/* The forms of a nodes_file, and why one is refused. */
#include <sys/stat.h>

#include "daemon/config/file/load.h"
#include "tests/config/samples.h"

#define SETTINGS "[cluster]\nnodes_file = nodes\n"
#define SINFO "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n"

static struct config *load_nodes(const char *text)
{
    scratch_write("nodes", text, 0600);
    return scratch_load(SETTINGS);
}

static void every_form_gives_the_same_sorted_list(UNUSED void **state)
{
    static const char *const forms[] = {
        "gpu1\nnode9\nnode10\n",
        "node[9-10],gpu1",
        "node10, gpu1,\nnode9 , node9\n",
        "node9\nnode9\nNODE10\ngpu1\nnode10:7470\n",
        "NODELIST\nnode[9-10],gpu1\n",
        "HOSTNAMES\nnode9\nnode10\ngpu1\n",
        "\xEF\xBB\xBFNODELIST \r\n\r\n# all NODELIST\r\n  gpu1\t\r\nnode[9-10]  # racks\r\n",
        (SINFO "debug*       up   infinite      2   idle node[9-10]\n"
               "spare        up   infinite      0    n/a \n"
               "long         up 2-00:00:00      2  idle# gpu1,node9\n"),
        ("NODELIST   NODES PARTITION STATE \ngpu1           1    debug* idle  \n"
         "node9          1    debug* down* \nnode9          1      long down* \nnode10         1      long mix\n"),
        ("Tue Mar 04 10:15:02 2025\nNODELIST NODES STATE REASON\ngpu1 1 down Not responding\n"
         "node9 1 idle none\nnode10 1 idle none\n"),
        ("PARTITION NODES STATE RESERVATION NODELIST\na 2 idle    node[9-10]\nb 1 resv course gpu1\nc 0 n/a\n; old\n"),
        "PARTITION NODELIST\nspare \ndebug* node[9-10]\nNODELIST\ngpu1\n",
    };
    for (size_t i = 0; i < LENGTH(forms); i++) {
        CLEANUP(config_free) struct config *config = load_nodes(forms[i]);
        CLEANUP(free) char *text = text_of(config);
        assert_contains(text, "\n# nodes = gpu1, node9, node10\nnodes_file = /");
        assert_same_settings(text, SETTINGS);
    }
}

static void a_bad_file_is_refused_with_its_line_and_cause(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"", "/nodes lists no nodes"},
        {"# none yet\n\nNODELIST\n", "/nodes lists no nodes"},
        {SINFO "spare up infinite 0 n/a\n", "/nodes lists no nodes"},
        {"a\nnode[1-\n", "/nodes:2: \"node[1-\" has a bad range"},
        {"a\n\nb#c\n", "/nodes:3: \"b#c\" is neither a host name nor an address"},
        {"debug up infinite 2 idle n[1-2]\n",
         "/nodes:1: \"debug up infinite 2 idle n[1-2]\" has several columns"},
        {"NODELIST\na b\n", "/nodes:2: \"a b\" has several columns"},
        {SINFO "debug up 2 idle n[1-2]\n", "/nodes:2: this row has 5 columns and the header 6"},
        {SINFO "debug up infinite 2 idle n1 n2\n", "/nodes:2: this row has 7 columns"},
        {"NODELIST NODES PARTITION\n         0 spare\n", "/nodes:2: this row has 2 columns"},
        {"NODELIST,STATE\na,idle\n", "/nodes:1: \"NODELIST,STATE\" is the header of a table"},
        {"NODE_ADDR\n10.0.0.1\n", "/nodes:1: \"NODE_ADDR\" is the header of a table"},
        {"a:16\nb:16\n", "/nodes: in \"a:16\", the number would be a port"},
        {"a # one\rb\r", "/nodes:1: not a line of text"},
        {"a[1-16384]\nb\n", "/nodes:2: a cluster has at most 16384 nodes"},
        {"a[1,1,1,1][1,1,1,1][1,1,1,1][1,1,1,1][1,1,1,1][1,1,1,1][1,1,1,1][1,1,1,1]", "at most 16384 nodes"},
        {"a:7500\n", "colld.conf:2: nodes_file: port 7500 is among data_ports"},
    };
    scratch_write("colld.conf", SETTINGS, 0600);
    for (size_t i = 0; i < LENGTH(samples); i++) {
        scratch_write("nodes", samples[i].text, 0600);
        assert_path_refused("colld.conf", samples[i].expected);
    }
}

static void repeats_do_not_count_towards_the_limit(UNUSED void **state)
{
    CLEANUP(config_free) struct config *config = load_nodes("a[1-16384]\na[1-16384]\n");
    assert_int_equal(config->node_count, NODES_MAX);
}

static void the_key_needs_a_regular_file_and_no_other_list(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[cluster]\nnodes_file = absent\n", "/absent: No such file"},
        {"[cluster]\nnodes_file = .\n", "is not a regular file"},
        {"[cluster]\nnodes_file = ~/nodes\n", "is not the path of a file"},
        {SETTINGS "nodes = a\n", ":2: nodes_file: nodes is set too"},
    };
    scratch_write("nodes", "a\n", 0600);
    assert_refused(samples, LENGTH(samples));
}

static void a_relative_path_starts_from_the_configuration_file(UNUSED void **state)
{
    assert_int_equal(mkdir("etc", 0700), 0);
    scratch_write("etc/colld.conf", SETTINGS, 0600);
    scratch_write("etc/nodes", "near\n", 0600);
    scratch_write("nodes", "far\n", 0600);

    CLEANUP(config_free) struct config *config = NULL;
    assert_int_equal(config_load("etc/colld.conf", &config, (char[CONFIG_ERROR_BYTES]){0}), 0);
    assert_string_equal(config->nodes[0].name, "near");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_sorted_list),
        cmocka_unit_test(a_bad_file_is_refused_with_its_line_and_cause),
        cmocka_unit_test(repeats_do_not_count_towards_the_limit),
        cmocka_unit_test(the_key_needs_a_regular_file_and_no_other_list),
        cmocka_unit_test(a_relative_path_starts_from_the_configuration_file),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
