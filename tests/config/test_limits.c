/* What colld.conf says of users: [limits], [user NAME] and admin_group. */
#include <grp.h>
#include <pwd.h>
#include <sys/sysinfo.h>

#include "tests/config/samples.h"

/* The linker's --wrap, so that the accounts are the same on every machine. */
struct passwd *__wrap_getpwnam(const char *name);
struct group *__wrap_getgrnam(const char *name);

struct passwd *__wrap_getpwnam(const char *name)
{
    static struct passwd users[] = {{.pw_name = "alice", .pw_uid = 1001},
                                    {.pw_name = "Alice", .pw_uid = 1002}};
    for (size_t i = 0; i < LENGTH(users); i++)
        if (strcmp(name, users[i].pw_name) == 0)
            return &users[i];
    return NULL;
}

struct group *__wrap_getgrnam(const char *name)
{
    static struct group admins = {.gr_gid = 50};
    return strcmp(name, "HPC admins") == 0 ? &admins : NULL;
}

static void assert_user_limits(const struct config *config, uid_t user, struct user_limits expected)
{
    const struct user_limits user_limits = config_user_limits(config, user);
    assert_int_equal(user_limits.memory, expected.memory);
    assert_int_equal(user_limits.groups, expected.groups);
    assert_int_equal(user_limits.connections, expected.connections);
    assert_int_equal(user_limits.regions, expected.regions);
    assert_int_equal(user_limits.calls_in_flight, expected.calls_in_flight);
    assert_int_equal(user_limits.weight, expected.weight);
}

static uint64_t physical_memory(void)
{
    struct sysinfo machine;
    assert_return_code(sysinfo(&machine), 0);
    return (uint64_t)machine.totalram * machine.mem_unit;
}

static void by_default_a_user_may_map_twice_the_machines_memory(UNUSED void **state)
{
    CLEANUP(config_free) struct config *config = scratch_load("");
    assert_user_limits(config, 0, (struct user_limits){2 * physical_memory(), 8192, 4096, 8192, 1024, 1});
}

static void a_user_has_its_own_keys_and_the_rest_from_limits_even_below(UNUSED void **state)
{
    CLEANUP(config_free)
    struct config *config = scratch_load(
        "[user alice]\nweight = 1000\nmemory = 1.5G\ngroups = 11\nconnections = 12\nregions = 13\n"
        "calls_in_flight = 14\n[USER Alice]\ngroups = 21\n[user 7]\nmemory = Auto\n[user 8]\n"
        "[limits]\nmemory_per_user = 4 GiB\ngroups_per_user = 2\nconnections_per_user = 3\n"
        "regions_per_user = 4\ncalls_in_flight = 5\n");
    assert_user_limits(config, 1001, (struct user_limits){3 * GIB / 2, 11, 12, 13, 14, 1000});
    assert_user_limits(config, 1002, (struct user_limits){4 * GIB, 21, 3, 4, 5, 1});
    assert_user_limits(config, 7, (struct user_limits){2 * physical_memory(), 2, 3, 4, 5, 1});
    assert_user_limits(config, 8, (struct user_limits){4 * GIB, 2, 3, 4, 5, 1});
    assert_user_limits(config, 9, (struct user_limits){4 * GIB, 2, 3, 4, 5, 1});
}

static void the_admin_group_is_a_name_a_gid_or_none(UNUSED void **state)
{
    static const struct {
        const char *text;
        gid_t gid;
    } samples[] = {
        {"", (gid_t)-1},
        {"[daemon]\nadmin_group =", (gid_t)-1},
        {"[daemon]\nadmin_group = None", (gid_t)-1},
        {"[daemon]\nadmin_group = 0", 0},
        {"[daemon]\nadmin_group = \"HPC admins\"", 50},
    };
    for (size_t i = 0; i < LENGTH(samples); i++) {
        CLEANUP(config_free) struct config *config = scratch_load(samples[i].text);
        CLEANUP(free) char *printed = text_of(config);
        CLEANUP(config_free) struct config *again = scratch_load(printed);
        assert_int_equal(config->admin_group, samples[i].gid);
        assert_int_equal(again->admin_group, samples[i].gid);
    }
}

static void a_bad_account_or_limit_is_refused_with_its_line(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"\n[user ALICE]\nweight = 2\n", "colld.conf:2: this machine has no user \"ALICE\""},
        {"[user alice, Alice]", "give one login name or uid"},
        {"[user -1]", "no user \"-1\""},
        {"[user 4294967295]", "no user \"4294967295\""},
        {"[user]", ":1: say which user"},
        {"[user alice]\n[user 1001]\n", ":2: uid 1001 already has a section, [user alice]"},
        {"[user alice]\n[limits]\n[user alice]\n", ":3: uid 1001 already has"},
        {"[daemon]\nadmin_group = hpc admins", ":2: admin_group: this machine has no group \"hpc admins\""},
        {"[user 1]\nweight = 0", ":2: weight: \"0\" is not a weight from 1 to 1000"},
        {"[user 1]\nweight = 1001", "is not a weight"},
        {"[user 1]\nmemory = 50%", ":2: memory: \"50%\" is neither a size"},
        {"[limits]\nmemory_per_user = 64", "is neither a size of 1M or more"},
        {"[limits]\ngroups_per_user = 0", ":2: groups_per_user: \"0\" is not a number of groups"},
        {"[limits]\nregions_per_user = 8.192", "is not a number of regions"},
        {"[limits]\ncalls_in_flight = 1025", "is not a number of calls from 1 to 1024"},
        {"[limits]\nmemory = 2G", "did you mean \"memory_per_user\"?"},
        {"[limits]\nweight = 2", "did you mean \"weight\" in [user NAME]?"},
    };
    assert_refused(samples, LENGTH(samples));
}

static void users_and_rules_do_not_share_names_or_room(UNUSED void **state)
{
    CLEANUP(free) char *text = NULL;
    FILE *file = open_memstream(&text, &(size_t){0});
    for (int user = 0; user < USERS_MAX; user++)
        fprintf(file, "[user %d]\n", user);
    fputs("[rule 1]\nradix = 2\n", file);
    fflush(file);
    config_free(scratch_load(text));

    fputs("[user 99999]\n", file);
    fclose(file);
    assert_refused(&(struct sample){text, "at most 4096 users"}, 1);
}

static void maybe_set(FILE *file, const char *key, const char *suffix, const char *value)
{
    if (random() % 2)
        fprintf(file, "%s%s = %s\n", key, suffix, value);
}

static void print_random_limits(FILE *file, const char *suffix)
{
    maybe_set(file, "memory", suffix, PICK("auto", "1M", "1048577", "2.7T"));
    maybe_set(file, "groups", suffix, PICK("1", "2147483647"));
    maybe_set(file, "connections", suffix, PICK("2", "20"));
    maybe_set(file, "regions", suffix, PICK("3", "30"));
    maybe_set(file, "calls_in_flight", "", PICK("4", "1024"));
}

static void printed_limits_read_back_to_the_same(UNUSED void **state)
{
    srandom(1);
    for (int round = 0; round < 100; round++) {
        CLEANUP(free) char *text = NULL;
        FILE *file = open_memstream(&text, &(size_t){0});
        fprintf(file, "[user %s]\n", PICK("alice", "Alice", "1001", "'alice'"));
        maybe_set(file, "weight", "", PICK("1", "7"));
        print_random_limits(file, "");
        fputs("[limits]\n", file);
        print_random_limits(file, "_per_user");
        fclose(file);

        CLEANUP(config_free) struct config *config = scratch_load(text);
        CLEANUP(free) char *printed = text_of(config);
        CLEANUP(config_free) struct config *again = scratch_load(printed);
        for (uid_t user = 1001; user <= 1002; user++)
            assert_user_limits(again, user, config_user_limits(config, user));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_a_user_may_map_twice_the_machines_memory),
        cmocka_unit_test(a_user_has_its_own_keys_and_the_rest_from_limits_even_below),
        cmocka_unit_test(the_admin_group_is_a_name_a_gid_or_none),
        cmocka_unit_test(a_bad_account_or_limit_is_refused_with_its_line),
        cmocka_unit_test(users_and_rules_do_not_share_names_or_room),
        cmocka_unit_test(printed_limits_read_back_to_the_same),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
