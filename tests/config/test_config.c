/* Reading and printing colld.conf. */
#include <sys/stat.h>

#include "daemon/config/file/keys.h"
#include "daemon/config/file/load.h"
#include "proto/base/clock.h"
#include "tests/config/samples.h"

#define NODES "[cluster]\nnodes = "
#define METRICS "[metrics]\nlisten = "

static void an_empty_file_gives_the_defaults(UNUSED void **state)
{
    CLEANUP(config_free) struct config *config = scratch_load("");
    assert_int_equal(config->workers, 1);
    assert_true(config->lending);
    assert_int_equal(config->node_count, 0);
    assert_int_equal(config->port, 7470);
    assert_int_equal(config->data_port_low, 7471);
    assert_int_equal(config->data_port_high, 7598);
    assert_int_equal(config->device_count, 0);
    assert_string_equal(config->key_file, "/etc/colld/cluster.key");
    assert_int_equal(config->peer_timeout, 30 * SECOND);
    assert_int_equal(config->pin, PIN_NO);
    assert_false(config->preconnect);
    assert_int_equal(config->idle_timeout, 300 * SECOND);
    assert_int_equal(config->stall_report, 30 * SECOND);
}

static void every_key_takes_effect(UNUSED void **state)
{
    CLEANUP(config_free)
    struct config *config =
        scratch_load("[daemon]\nlending = no\nstall_report = never\n" NODES "a, [FD00:0::1]:81\nport = 80\n"
                     "data_ports = any\ndevices = mlx5_0:1\nkey_file = /k\n"
                     "peer_timeout = 100ms\npreconnect = yes\nidle_timeout = Never\n");
    assert_false(config->lending);
    assert_int_equal(config->stall_report, 0);
    assert_int_equal(config->node_count, 2);
    assert_string_equal(config->nodes[0].name, "a");
    assert_int_equal(config->nodes[0].port, 80);
    assert_string_equal(config->nodes[1].name, "[fd00::1]:81");
    assert_string_equal(config->nodes[1].host, "fd00::1");
    assert_int_equal(config->nodes[1].port, 81);
    assert_int_equal(config->data_port_low + config->data_port_high, 0);
    assert_string_equal(config->devices[0], "mlx5_0:1");
    assert_string_equal(config->key_file, "/k");
    assert_int_equal(config->peer_timeout, 100 * MILLISECOND);
    assert_true(config->preconnect);
    assert_int_equal(config->idle_timeout, 0);
}

static void pin_is_a_switch_or_a_cpu_for_each_worker(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[daemon]\npin = Auto", "pin = auto\n"},
        {"[daemon]\npin = yes", "pin = auto\n"},
        {"[daemon]\npin = off", "pin = no\n"},
        {"[daemon]\npin = 0", "pin = 0\n"},
        {"[daemon]\npin = 1", "pin = 1\n"},
        {"[daemon]\npin = 9 2 - 4,0,\nworkers = 5", "pin = 9, 2, 3, 4, 0\n"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        CLEANUP(free) char *settings = settings_of(samples[i].text);
        assert_contains(settings, samples[i].expected);
    }
}

static void metrics_are_served_at_a_numeric_address_or_not_at_all(UNUSED void **state)
{
    static const struct {
        const char *typed, *host;
        uint16_t port;
    } samples[] = {
        {"127.0.0.1:9470", "127.0.0.1", 9470},
        {"[FD00:0::1]:80", "fd00::1", 80},
        {":7470", "::", 7470},
        {"no", "", 0},
        {"Off", "", 0},
        {"none", "", 0},
        {"", "", 0},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        char text[64];
        snprintf(text, sizeof(text), METRICS "%s", samples[i].typed);
        CLEANUP(free) char *printed = settings_of(text);
        CLEANUP(config_free) struct config *config = scratch_load(printed);
        assert_string_equal(config->metrics_host, samples[i].host);
        assert_int_equal(config->metrics_port, samples[i].port);
    }

    static const struct sample refused[] = {
        {METRICS "9470", ":2: listen: \"9470\" is neither \"no\" nor a numeric address with a port"},
        {METRICS "yes", "write 127.0.0.1:9470"},
        {METRICS "localhost:9470", "is neither"},
        {METRICS "127.0.0.1", "is neither"},
        {METRICS "::1:9470", "is neither"},
        {METRICS "[::1]", "is neither"},
        {METRICS "[:9470", "is neither"},
        {METRICS ":0", "is neither"},
        {METRICS ":65536", "is neither"},
        {METRICS ":7470\n" NODES "a", ":2: listen: port 7470 is taken by port in [cluster]"},
        {METRICS ":7598\n" NODES "a", "is taken by data_ports"},
    };
    assert_refused(refused, LENGTH(refused));
}

static void a_file_as_people_type_it_reads_as_a_clean_one(UNUSED void **state)
{
    static const char clean[] = "[daemon]\nlending = no\n" NODES "a, b\npeer_timeout = 2s\n";
    static const char *const typed[] = {
        "[DAEMON]\nLending = NO\n[Cluster]\nNODES = A, B\nPeer_Timeout = 2S\n",
        "  [ daemon ]\n\tlending=no\n  [cluster]\n    nodes\t=\ta  b  \n    peer_timeout = 2 s",
        "\xEF\xBB\xBF[daemon]\r\nlending = no\r\n\r\n[cluster]\r\nnodes = a,b,\r\npeer_timeout = 2000ms\r\n",
        "# x\n[daemon] # x\nlending = off ; x\n[cluster];x\n; x\nnodes = a, b # c\npeer_timeout = 2\t# x\n",
        "[daemon]\nlending = \"no\"\n[cluster]\nnodes = \"a\", \"b\" # c\npeer_timeout = '2s'\n",
        "[daemon]\nlending\u00A0=\u00A0no\n[cluster]\nnodes = a,\u00A0b\npeer_timeout = 2\u00A0s\n",
        "[cluster]\npeer_timeout: 2s\n[daemon]\nlending: false\n[cluster]\nnodes: 'a b'\n",
    };
    for (size_t i = 0; i < LENGTH(typed); i++)
        assert_same_settings(typed[i], clean);

    assert_same_settings("[limits]\nmemory_per_user = \"64 MiB\"", "[limits]\nmemory_per_user = 64m");
    assert_same_settings(NODES "None\ndevices = auto", "");
    assert_same_settings(NODES "# later\ndevices = none", "");
}

#define DEVICES "[cluster]\ndevices = "
#define COLLECTIVE "[rule r]\ndepth = 2\ncollective = "

/* The file must load as it would without the comment. */
static struct config *load_commented(const char *text, const char *comment)
{
    char commented[256];
    snprintf(commented, sizeof(commented), "%s %s\n", text, comment);
    assert_same_settings(commented, text);
    return scratch_load(commented);
}

static void a_comment_that_could_be_the_rest_of_a_list_gets_a_warning(UNUSED void **state)
{
    static const char *const samples[][2] = {
        {NODES "a", "; b ; c"},
        {NODES "a", ";b ;c"},
        {NODES "a", "; b; c;"},
        {NODES "a,", "; b"},
        {NODES "a b", "; c d"},
        {NODES "\"a", "; b ; c\""},
        {NODES "'a'", "; 'b'\r"},
        {NODES "alpha", "; beta, gamma"},
        {NODES "alpha", "; beta ; the two nodes"},
        {NODES "alpha", ";; beta # the two nodes"},
        {NODES "node1 node2", "# node3 node4"},
        {NODES "n[1-4]", "; m[1, 3-4], login"},
        {NODES "10.0.0.1", "; 10.0.0.2:7400 ; [fd00::1]"},
        {NODES, "; a ; b"},
        {DEVICES "eth0", "; eth1"},
        {DEVICES "ib0", "#mlx5_0:1"},
        {"[daemon]\npin = 3", "; 8 - 10"},
        {COLLECTIVE "allreduce", "; bcast reduce-scatter"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        CLEANUP(config_free) struct config *config = load_commented(samples[i][0], samples[i][1]);
        if (config->warning_count != 1)
            fail_msg("no warning for: %s %s", samples[i][0], samples[i][1]);
    }

    CLEANUP(config_free) struct config *config = scratch_load(NODES "a ; b ; c\r\ndevices = eth0 # eth1\r\n");
    assert_int_equal(config->warning_count, 2);
    assert_contains(config->warnings[0],
                    "colld.conf:3: devices is only \"eth0\", since \"# eth1\" is a comment");
    assert_contains(config->warnings[1], "colld.conf:2: nodes is only \"a\", since \"; b ; c\" is a comment");
}

static void any_other_comment_gets_no_warning(UNUSED void **state)
{
    static const char *const samples[][2] = {
        {NODES "a, b", " # the compute nodes"},
        {NODES "n[1-4]", "; rack one"},
        {NODES "n[1-4]", "; rack 1"},
        {NODES "n[1-4]", "# n5 is down; n6"},
        {NODES "n[1-4]", "# compute, login and storage"},
        {NODES "n[1-4]", "# 2026-03-01: moved"},
        {NODES "a", ";"},
        {NODES "a", "\n  # b"},
        {NODES "none", "# n[1-4]"},
        {DEVICES "auto", "# eth0"},
        {DEVICES "eth0", "# 100G"},
        {DEVICES "eth0", "# the fast one"},
        {"[daemon]\npin = 3", "# socket 0"},
        {"[daemon]\npin = no", "# 3, 8-10"},
        {"[daemon]\nworkers = 2", "; 4"},
        {COLLECTIVE "allreduce", "# gradients"},
        {COLLECTIVE "all", "# allreduce"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        CLEANUP(config_free) struct config *config = load_commented(samples[i][0], samples[i][1]);
        assert_string_equal(config->warning_count ? config->warnings[0] : "", "");
    }
}

static void a_refused_list_with_a_comment_prefix_is_told_to_use_commas(UNUSED void **state)
{
    static const struct sample samples[] = {
        {NODES "a;b", "commas separate"},
        {NODES "a; b", "commas separate"},
        {NODES "a,#b", "commas separate"},
        {DEVICES "eth0;eth1", "commas separate"},
        {COLLECTIVE "allreduce;bcast", "commas separate"},
        {"[daemon]\nworkers = 2\npin = 3;4", "commas separate"},
        {"[daemon]\nworkers = 2\npin = 3 ; 4", "commas separate"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void a_mistaken_line_is_refused_with_the_likely_intent(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"\n[cluster]\npeer_timout = 1",
         "colld.conf:3: unknown key \"peer_timout\" in [cluster]; did you mean \"peer_timeout\"?"},
        {"[cluster]\ntimeout = 1", "did you mean \"peer_timeout\"?"},
        {"[cluster]\nports = 1", "did you mean \"port\"?"},
        {"[cluster]\ndata-ports = any", "did you mean \"data_ports\"?"},
        {"[daemon]\nnode = a", "did you mean \"nodes\" in [cluster]?"},
        {"[daemon]\ncolour = red", ":2: unknown key \"colour\"; [daemon] has workers, pin, lending"},
        {"colour = red", ":1: unknown key \"colour\", above the first [section]"},
        {"[daemon]\nport = 1", ":2: \"port\" does not belong here; did you mean \"port\" in [cluster]?"},
        {"lending = no", ":1: \"lending\" does not belong here; did you mean \"lending\" in [daemon]?"},
        {"[cluster]\nport = 1\n[daemon]\n[cluster]\nPORT = 1", ":5: \"PORT\" is already set on line 2"},
        {"[deamon]\nlending = no", ":1: unknown section [deamon]; did you mean [daemon]?"},
        {"[daemon]\n[quotas]\n", ":2: unknown section [quotas]"},
        {"[cluster east]\n", ":1: only a rule or a user has a name; write [cluster]"},
        {"[]\n", ":1: a section starts"},
        {"[cluster\n", ":1: a section starts"},
        {"[cluster] nodes = a\n", ":1: a section starts"},
        {"[daemon]\nlending\nworkers = 1\n", ":2: expected \"key = value\""},
        {NODES "a,\n    b\n", ":3: expected \"key = value\" on one line"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void a_bad_value_is_refused_with_its_line(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[daemon]\nworkers = 17\n", "colld.conf:2: workers: \"17\" is not a number of threads from 1 to 16"},
        {"[daemon]\nworkers = 0\n", ":2: workers: \"0\" is not"},
        {"[daemon]\nlending = maybe\nworkers = 1\n", ":2: lending: \"maybe\" is neither yes nor no"},
        {"[daemon]\nlending =\n", ":2: lending: "},
        {"[daemon]\npin = 2-3\n",
         ":2: pin: \"2-3\" is 2 CPUs, but workers = 1; list one CPU for each worker"},
        {"[daemon]\npin = 0-8191\nworkers = 16\n", "is 8192 CPUs"},
        {"[daemon]\npin =\n", "is 0 CPUs"},
        {"[daemon]\npin = 3-2\n", ":2: pin: \"3-2\" is not no, auto or a list of CPUs"},
        {"[daemon]\npin = 3-\n", "is not no, auto"},
        {"[daemon]\npin = -1\n", "is not no, auto"},
        {"[daemon]\npin = 0x3\n", "is not no, auto"},
        {"[cluster]\nidle_timeout = 0\n", ":2: idle_timeout: \"0\" is neither a duration of 100ms or more"},
        {"[cluster]\nidle_timeout = 99ms\n", "nor \"never\""},
        {"[daemon]\nstall_report = 0\n", ":2: stall_report: \"0\" is neither a duration"},
        {"[cluster]\nport = 65536\n", ":2: port: \"65536\" is not a port"},
        {"[cluster]\ndata_ports = 8000\n", ":2: data_ports: \"8000\" is neither a range"},
        {"[cluster]\ndata_ports = 9000-8000\n", "is neither a range"},
        {"[cluster]\ndata_ports = 8000-9000, 9100-9200\n", "is neither a range"},
        {"[cluster]\ndata_ports = 8000-8002\n", "at least 4 ports"},
        {"[cluster]\ndevices = eth0, eth0\n", ":2: devices: eth0 is listed twice"},
        {"[cluster]\ndevices = sixteen-letters-\n", "too long"},
        {"[cluster]\ndevices = eth0# fast\n", ":2: devices: \"eth0#\" is not the name of a device"},
        {"[cluster]\ndevices = eth0;eth1\n", "is not the name of a device"},
        {"[cluster]\ndevices = [eth0, eth1]\n", "is not the name of a device"},
        {"[cluster]\ndevices = \u201Ceth0\u201D\n", "is not the name of a device"},
        {"[cluster]\nkey_file = \u201C/key\u201D\n", ":2: key_file: "},
        {"[cluster]\nkey_file = \u2018/key\u2019\n", ":2: key_file: "},
        {"[cluster]\nkey_file = $HOME/key\n", "write it in full"},
        {"[cluster]\nkey_file = /key# secret\n", "put a space before a comment"},
        {"[cluster]\nkey_file =\n", ":2: key_file: "},
        {"[cluster]\nkey_file = \"/key\n", ":2: key_file: "},
        {"[cluster]\nkey_file = ~/key\n", ":2: key_file: "},
        {"[cluster]\npeer_timeout = soon\n", ":2: peer_timeout: \"soon\" is not a duration"},
        {"[cluster]\npeer_timeout = 99ms\n", "use 100ms or more"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void data_ports_must_suffice_for_every_worker_and_device(UNUSED void **state)
{
    config_free(scratch_load("[cluster]\ndata_ports = 8001-8014\ndevices = a b\n[daemon]\nworkers = 3"));

    static const struct sample samples[] = {
        {"[cluster]\ndata_ports = 8001-8013\ndevices = a b\n[daemon]\nworkers = 3",
         ":2: data_ports: 8001-8013 is too narrow; the daemon needs at least 14 ports"},
        {"[cluster]\ndata_ports = 8001-8005\n[daemon]\nworkers = 2", "at least 6 ports"},
        {"[daemon]\nworkers = 16\n[cluster]\ndevices = a b c d", ":4: data_ports: 7471-7598 is too narrow"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void data_ports_may_not_contain_a_service_port(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"[cluster]\ndata_ports = 7000-7470\nnodes = a\n",
         ":2: port: port 7470 is among data_ports, 7000-7470"},
        {NODES "a\nport = 7471\n", ":3: port: port 7471 is among"},
        {NODES "a, b:7598\nport = 80\n", ":2: nodes: port 7598 is among"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void what_is_not_a_text_file_is_refused(UNUSED void **state)
{
    assert_path_refused("absent.conf", "absent.conf: No such file");
    assert_path_refused(".", ".: Is a directory");

    static const uint16_t wide[] = u"# comment\n[daemon]\nlending = no\n";
    FILE *file = fopen("wide.conf", "w");
    fwrite(wide, sizeof(wide), 1, file);
    fclose(file);
    assert_path_refused("wide.conf", "wide.conf:1: not a line of text; save the file as UTF-8");
    assert_refused(&(struct sample){"# comment\r[daemon]\rlending = no\r", ":1: not a line of text"}, 1);
}

static void a_relative_key_file_is_beside_the_configuration(UNUSED void **state)
{
    assert_return_code(mkdir("etc", 0700), 0);
    scratch_write("etc/colld.conf", "[cluster]\nkey_file = my key\n", 0600);
    scratch_write("etc/my key", "", 0600);

    CLEANUP(config_free) struct config *config = NULL;
    char error[CONFIG_ERROR_BYTES], path[PATH_MAX];
    assert_int_equal(config_load("etc/colld.conf", &config, error), 0);
    assert_string_equal(config->key_file, realpath("etc/my key", path));
}

static void ranges_expand_in_order(UNUSED void **state)
{
    static const struct sample samples[] = {
        {NODES "node[08-10,70], login1", "node08, node09, node10, node70, login1"},
        {NODES "n[9-10] m[ 1 - 2, 007 ].lab", "n9, n10, m1.lab, m2.lab, m007.lab"},
        {NODES "r[1-2]n[1,3]:80", "r1n1:80, r1n3:80, r2n1:80, r2n3:80"},
        {NODES "10.0.0.[9-10]", "10.0.0.9, 10.0.0.10"},
        {NODES "localhost:[7469-7470]", "localhost:7469, localhost"},
        {NODES "[::1] [::1]:80,[fd00::[1-2]]", "[::1], [::1]:80, [fd00::1], [fd00::2]"},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        char line[128];
        snprintf(line, sizeof(line), "\nnodes = %s\n", samples[i].expected);
        CLEANUP(free) char *settings = settings_of(samples[i].text);
        assert_contains(settings, line);
    }
}

static void a_bad_node_is_refused_by_name(UNUSED void **state)
{
    static const struct sample samples[] = {
        {NODES "n[1-3], N2", ":2: nodes: \"n2\" is listed twice"},
        {NODES "a, a:7470", "\"a\" is listed twice"},
        {NODES "[::1], [0::1]", "\"[::1]\" is listed twice"},
        {NODES "a, n[3-1]", "\"n[3-1]\" has a bad range"},
        {NODES "n[1-3", "has a bad range"},
        {NODES "n[]", "has a bad range"},
        {NODES "n[1-]", "has a bad range"},
        {NODES "n[1,]", "has a bad range"},
        {NODES "n[a-c]", "has a bad range"},
        {NODES "n[1-99999999999999999999]", "has a bad range"},
        {NODES "n1-3]", "\"n1-3]\" is neither a host name nor an address"},
        {NODES "a;b", "is neither"},
        {NODES "n[1-2], 5", "\"5\" is neither"},
        {NODES "10.0.0.[08-10]", "\"10.0.0.08\" is neither"},
        {NODES "[::1", "is neither"},
        {NODES "[::g]", "is neither"},
        {NODES ":80", "is neither"},
        {NODES "fd00::1", "goes in brackets, as in \"[fd00::1]\""},
        {NODES "a:0", "\"a:0\" does not end in a port"},
        {NODES "a:", "does not end in a port"},
        {NODES "[::1]80", "does not end in a port"},
        {NODES "n[1-16385]", "at most 16384 nodes"},
        {NODES "r[1-999999999]n[1-999999999]", "at most 16384 nodes"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void the_largest_cluster_can_be_spelled_out(UNUSED void **state)
{
    char text[256];
    const int longest = NODE_NAME_BYTES - 1 - (int)strlen("n16384");
    snprintf(text, sizeof(text), NODES "n%0*d[00001-16384]", longest, 0);
    CLEANUP(free) char *spelled_out = settings_of(text);
    CLEANUP(config_free) struct config *config = scratch_load(spelled_out);
    assert_int_equal(config->node_count, NODES_MAX);

    snprintf(text, sizeof(text), NODES "n%0*d[00001-16384]", longest + 1, 0);
    assert_refused(&(struct sample){text, "is longer than 127 characters"}, 1);
}

static char *random_file(void)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fprintf(file, "[daemon]\npin = %s\n", PICK("no", "auto", "0", "17"));
    fprintf(file, "stall_report = %s\n", PICK("never", "0.25", "2min"));
    fprintf(file, "lending = %s\n[cluster]\n", PICK("yes", "no"));
    fprintf(file, "preconnect = %s\n", PICK("yes", "no"));
    fprintf(file, "idle_timeout = %s\n", PICK("never", "0.1234567", "1.5h"));
    fprintf(file, "port = %ld\n", 80 + random() % 3);
    fprintf(file, "data_ports = %s\n", PICK("any", "100-103", "1000 - 65535"));
    fprintf(file, "devices = %s\n", PICK("", "eth0", "mlx5_0:1"));
    fprintf(file, "key_file = %s\n", PICK("key", "../a key", "'/key#1'"));
    fprintf(file, "peer_timeout = %ld.%ld%s\n", 100 + random() % 900, random(), PICK("ms", "s", "min"));
    fputs("nodes =", file);
    for (long node = random() % 8; node > 0; node--)
        fprintf(file, " %s%ld%s", PICK("n", "N[08-11]-", "r[1,2]n[3-4]x", "10.0.0."), node,
                PICK("", ",", ":80", ":[81-82]"));
    fputs(PICK("", " [::1]", " [FD00::[1-3]]:81"), file);
    fclose(file);
    return text;
}

static void printed_settings_read_back_to_the_same(UNUSED void **state)
{
    srandom(1);
    for (int round = 0; round < 200; round++) {
        CLEANUP(free) char *text = random_file();
        CLEANUP(config_free) struct config *config = scratch_load(text);
        CLEANUP(free) char *printed = text_of(config);
        CLEANUP(config_free) struct config *again = scratch_load(printed);
        CLEANUP(free) char *printed_again = text_of(again);

        assert_string_equal(printed, printed_again);
        assert_int_equal(config->peer_timeout, again->peer_timeout);
        assert_int_equal(config->idle_timeout, again->idle_timeout);
        assert_int_equal(config->stall_report, again->stall_report);
        assert_int_equal(config->preconnect, again->preconnect);
        assert_int_equal(config->pin, again->pin);
        assert_int_equal(config->node_count, again->node_count);
        for (uint32_t i = 0; i < config->node_count; i++) {
            assert_string_equal(config->nodes[i].host, again->nodes[i].host);
            assert_int_equal(config->nodes[i].port, again->nodes[i].port);
        }
    }
}

/* From a heading up to the next, since sections share the names of some keys. */
static char *section_of(const char *example, const char *heading)
{
    const char *start = strstr(example, heading);
    assert_non_null(start);
    const char *end = start + 1;
    while (*end && strncmp(end, "\n[", 2) != 0 && strncmp(end, "\n#[", 3) != 0)
        end++;
    return strndup(start, (size_t)(end - start));
}

static void the_example_shows_every_default_and_a_valid_rule(UNUSED void **state)
{
    static char example[16 * KIB];
    FILE *file = fopen(getenv("EXAMPLE_CONFIG"), "r");
    assert_non_null(file);
    assert_in_range(fread(example, 1, sizeof(example), file), 1, sizeof(example) - 1);
    fclose(file);
    assert_same_settings(example, "");

    for (size_t i = 0; i < LENGTH(sections); i++) {
        char line[64];
        snprintf(line, sizeof(line), "%s[%s", i < FIXED_SECTIONS ? "\n" : "#", sections[i]->name);
        CLEANUP(free) char *section = section_of(example, line);
        for (const struct key *key = sections[i]->keys; key->name; key++) {
            snprintf(line, sizeof(line), "\n#%s =", key->name);
            if (!key->is_ignored)
                assert_contains(section, line);
        }
    }

    /* Prose has a space after its '#'. */
    for (char *line = strstr(example, "\n#"); line; line = strstr(line + 1, "\n#"))
        if (line[2] != ' ')
            line[1] = ' ';
    CLEANUP(free) char *defaults = settings_of("");
    CLEANUP(free) char *shown = settings_of(example);
    assert_contains(shown, defaults);
    assert_contains(shown, "\n[rule ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_file_gives_the_defaults),
        cmocka_unit_test(every_key_takes_effect),
        cmocka_unit_test(pin_is_a_switch_or_a_cpu_for_each_worker),
        cmocka_unit_test(metrics_are_served_at_a_numeric_address_or_not_at_all),
        cmocka_unit_test(a_file_as_people_type_it_reads_as_a_clean_one),
        cmocka_unit_test(a_comment_that_could_be_the_rest_of_a_list_gets_a_warning),
        cmocka_unit_test(any_other_comment_gets_no_warning),
        cmocka_unit_test(a_refused_list_with_a_comment_prefix_is_told_to_use_commas),
        cmocka_unit_test(a_mistaken_line_is_refused_with_the_likely_intent),
        cmocka_unit_test(a_bad_value_is_refused_with_its_line),
        cmocka_unit_test(data_ports_must_suffice_for_every_worker_and_device),
        cmocka_unit_test(data_ports_may_not_contain_a_service_port),
        cmocka_unit_test(what_is_not_a_text_file_is_refused),
        cmocka_unit_test(a_relative_key_file_is_beside_the_configuration),
        cmocka_unit_test(ranges_expand_in_order),
        cmocka_unit_test(a_bad_node_is_refused_by_name),
        cmocka_unit_test(the_largest_cluster_can_be_spelled_out),
        cmocka_unit_test(printed_settings_read_back_to_the_same),
        cmocka_unit_test(the_example_shows_every_default_and_a_valid_rule),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
