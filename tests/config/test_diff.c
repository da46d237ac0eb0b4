/* What a reload applies, and what it leaves for a restart. */
#include "daemon/config/error.h"
#include "daemon/config/file/diff.h"
#include "tests/config/samples.h"

#define CLUSTER "[cluster]\nnodes = a, b\n"

struct change {
    const char *key, *value;
    bool needs_restart;
    const char *before; /* NULL for the default */
};

/* Every key of a fixed section must be listed here. A key that the daemon reads only at its start needs a
 * restart, and a line in keep_restart_only_settings. */
static const struct change changes[] = {
    {"workers", "2", .needs_restart = true},
    {"pin", "auto", .needs_restart = true},
    {"pin", "1", .needs_restart = true, .before = "0"},
    {"lending", .value = "no"},
    {"admin_group", .value = "1234"},
    {"stall_report", .value = "never"},
    {"log_level", .value = "debug"},
    {"devices", "eth1, eth2", .needs_restart = true, .before = "eth0"},
    {"rdma", "no", .needs_restart = true},
    {"data_ports", "8000-8100", .needs_restart = true},
    {"port", "80", .needs_restart = true},
    {"nodes", "a, c, d", .before = "a, b"},
    {"nodes", "a, b", .needs_restart = true},
    {"nodes", "", .needs_restart = true, .before = "a, b"},
    {"nodes_file", "same", .before = "nodes"},
    {"key_file", "/other.key", .needs_restart = true},
    {"peer_timeout", "1s", .needs_restart = true},
    {"preconnect", .value = "yes"},
    {"idle_timeout", "never", .needs_restart = true},
    {"latency", .value = "1us"},
    {"overhead", .value = "1us"},
    {"bandwidth", .value = "1GB/s"},
    {"memory_bandwidth", .value = "1GB/s"},
    {"rendezvous_bandwidth", .value = "1GB/s"},
    {"radix", .value = "3"},
    {"avg", .value = "before"},
    {"memory_per_user", .value = "1G"},
    {"groups_per_user", .value = "1"},
    {"connections_per_user", .value = "1"},
    {"regions_per_user", .value = "1"},
    {"calls_in_flight", .value = "1"},
    {"listen", "[::1]:81", .needs_restart = true, .before = "127.0.0.1:80"},
};

static void assert_names(const struct changes *list, const char *expected)
{
    char names[CONFIG_ERROR_BYTES] = "";
    for (size_t i = 0; i < list->count; i++)
        list_append(names, list->names[i]);
    assert_string_equal(names, expected);
}

/* `result` is a file with the settings that are then in effect. */
static void assert_reload(const char *before, const char *after, const char *result, const char *applied,
                          const char *deferred)
{
    struct config *running = scratch_load(before);
    CLEANUP(config_free) struct config *fresh = scratch_load(after);
    struct changes applied_list, deferred_list;
    assert_int_equal(config_prepare_reload(fresh, running, &applied_list, &deferred_list), 0);
    config_free(running);

    assert_names(&applied_list, applied);
    assert_names(&deferred_list, deferred);
    CLEANUP(free) char *settings = text_of(fresh);
    CLEANUP(free) char *expected = settings_of(result);
    assert_string_equal(settings, expected);
}

static void check_change(const struct section *section, const struct key *key, const struct change *change)
{
    char before[128], after[128];
    snprintf(before, sizeof(before), "%s\n%s = %s", section->heading, key->name,
             change->before ?: key->default_text);
    snprintf(after, sizeof(after), "%s\n%s = %s", section->heading, key->name, change->value);
    if (change->needs_restart)
        assert_reload(before, after, before, "", key->name);
    else
        assert_reload(before, after, after, key->name, "");
}

static void every_key_is_applied_or_left_for_a_restart(UNUSED void **state)
{
    scratch_write("nodes", "a\nb\n", 0600);
    scratch_write("same", "b\na\n", 0600);
    for (size_t i = 0; i < FIXED_SECTIONS; i++) {
        for (const struct key *key = sections[i]->keys; key->name; key++) {
            size_t checked = 0;
            for (const struct change *change = changes; change < changes + LENGTH(changes); change++) {
                if (strcmp(change->key, key->name) == 0) {
                    check_change(sections[i], key, change);
                    checked++;
                }
            }
            if (!checked && !key->is_ignored)
                fail_msg("say in changes[] whether a reload applies %s", key->name);
        }
    }
}

static void the_same_settings_spelled_otherwise_are_no_change(UNUSED void **state)
{
    assert_reload(CLUSTER, "[CLUSTER]\nnodes = A b:7470\npeer_timeout = 30000ms", CLUSTER, "", "");
    assert_reload(CLUSTER, CLUSTER "[daemon]\ndrain_timeout = 1s\n", CLUSTER, "", "");
}

static void users_and_rules_are_applied(UNUSED void **state)
{
    static const char before[] = "[user 1]\nweight = 2\n[rule a]\ndepth = 1",
                      after[] = "[user 1]\nweight = 3\n[rule a]\ndepth = 2";
    assert_reload(before, after, after, "[user], [rule]", "");
    assert_reload(before, "", "", "[user], [rule]", "");
}

static void a_change_that_must_wait_does_not_hold_up_the_others(UNUSED void **state)
{
    assert_reload(CLUSTER, "[daemon]\nworkers = 2\nlending = no\n[cluster]\nnodes = a\npeer_timeout = 1s",
                  "[daemon]\nlending = no\n[cluster]\nnodes = a", "lending, nodes", "workers, peer_timeout");
}

/* A node's name depends on the cluster's port. */
static void nodes_wait_for_a_change_of_port(UNUSED void **state)
{
    assert_reload(CLUSTER, "[cluster]\nport = 80\nnodes = a, b, c", CLUSTER, "", "port, nodes");
}

static void a_nodes_file_waits_whenever_its_nodes_do(UNUSED void **state)
{
    static const char listed[] = "[cluster]\nnodes_file = nodes";
    scratch_write("nodes", "a\nb\n", 0600);
    assert_reload("", listed, "", "", "nodes, nodes_file");
    assert_reload(listed, "", listed, "", "nodes, nodes_file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_applied_or_left_for_a_restart),
        cmocka_unit_test(the_same_settings_spelled_otherwise_are_no_change),
        cmocka_unit_test(users_and_rules_are_applied),
        cmocka_unit_test(a_change_that_must_wait_does_not_hold_up_the_others),
        cmocka_unit_test(nodes_wait_for_a_change_of_port),
        cmocka_unit_test(a_nodes_file_waits_whenever_its_nodes_do),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
