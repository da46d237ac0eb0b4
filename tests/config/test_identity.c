/* How a daemon finds its entry, device and key, on a mocked machine. Nothing is sent anywhere. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

#include "daemon/config/identity.h"
#include "tests/config/scratch.h"

#define KEY "000102030405060708090a0b0c0d0e0f101112131415161718191A1B1C1D1E1F"

static const char *host_name;

static const struct {
    const char *name, *address;
} hosts[] =
    {
        {"node1", "192.0.2.1"}, {"node1.lab", "192.0.2.1"}, {"node1.far", "192.0.2.9"},
        {"node2", "192.0.2.2"}, {"fast1", "198.51.100.1"},  {"debian", "127.0.1.1"},
},
  interfaces[] = {
      {"eth0", "192.0.2.1"},
      {"eth1:1", "198.51.100.1"},
      {"eth2", "2001:db8::1"},
};

/* The linker's --wrap sends the calls here. */
__typeof__(gethostname) __wrap_gethostname;
__typeof__(getaddrinfo) __wrap_getaddrinfo, __real_getaddrinfo;
__typeof__(getifaddrs) __wrap_getifaddrs;
__typeof__(freeifaddrs) __wrap_freeifaddrs;

int __wrap_gethostname(char *name, size_t size)
{
    snprintf(name, size, "%s", host_name);
    return 0;
}

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **answers)
{
    for (size_t i = 0; i < LENGTH(hosts); i++)
        if (strcmp(host, hosts[i].name) == 0)
            host = hosts[i].address;

    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    return __real_getaddrinfo(host, port, &numeric, answers);
}

int __wrap_getifaddrs(struct ifaddrs **list)
{
    static struct ifaddrs without_address = {.ifa_name = "tun0"}, entries[LENGTH(interfaces)];
    static struct sockaddr_storage addresses[LENGTH(interfaces)];

    for (size_t i = 0; i < LENGTH(interfaces); i++) {
        node_resolve(&(struct node){.host = (char *)interfaces[i].address}, &addresses[i]);
        entries[i] = (struct ifaddrs){.ifa_next = i ? &entries[i - 1] : &without_address,
                                      .ifa_name = (char *)interfaces[i].name,
                                      .ifa_addr = (struct sockaddr *)&addresses[i]};
    }
    *list = &entries[LENGTH(entries) - 1];
    return 0;
}

void __wrap_freeifaddrs(UNUSED struct ifaddrs *list)
{
}

struct sample {
    const char *nodes; /* and any further lines of [cluster] */
    const char *host_name, *name;
    const char *expected; /* some of the error, or else "node INDEX, NAME, on DEVICE." */
};

static void check(const struct sample *sample, struct identity *identity)
{
    char text[256], outcome[CONFIG_ERROR_BYTES];
    snprintf(text, sizeof(text), "[cluster]\nkey_file = key\nnodes = %s\n", sample->nodes);
    CLEANUP(config_free) struct config *config = scratch_load(text);

    host_name = sample->host_name;
    if (identity_find(config, sample->name, identity, outcome) == 0)
        snprintf(outcome, sizeof(outcome), "node %u, %s, on %s.", identity->node, identity->name,
                 identity->interface);
    assert_contains(outcome, sample->expected);
}

static void check_all(const struct sample *samples, size_t count)
{
    scratch_write("key", KEY, 0600);
    for (size_t i = 0; i < count; i++)
        check(&samples[i], &(struct identity){0});
}

static void a_lone_daemon_needs_no_address_or_key(UNUSED void **state)
{
    struct identity identity;
    unlink("key");
    check(&(struct sample){"", "unlisted", NULL, "node 0, unlisted, on ."}, &identity);
    check(&(struct sample){"", "unlisted", "chosen", "node 0, chosen, on ."}, &identity);
    check(&(struct sample){"", "unlisted", "", "--name takes from 1 to 127 characters"}, &identity);
}

static void a_name_picks_its_entry(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"127.0.0.1:80, 127.0.0.1", "node1", "127.0.0.1", "node 1, 127.0.0.1, on lo."},
        {"127.0.0.1:80, 127.0.0.1", "node1", "127.0.0.1:7470", "node 1, 127.0.0.1, on lo."},
        {"127.0.0.1, 127.0.0.1:80", "node1", "127.0.0.1:80", "node 1, 127.0.0.1:80, on lo."},
        {"[::1]:80, [::1]:81", "node1", "[::1]:81", "node 1, [::1]:81, on lo."},
        {"node1, fast1:80", "node1", "FAST1", "node 1, fast1:80, on eth1."},
        {"node1:80, node1:81", "node1", "node1", "both \"node1:80\" and \"node1:81\""},
        {"node1, node2", "node1", "node3", "--name \"node3\" is not in the list"},
    };
    check_all(samples, LENGTH(samples));
}

static void the_host_name_picks_an_entry_or_else_an_address_does(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"fast1, node1", "Node1", NULL, "node 1, node1, on eth0."},
        {"fast1, node1", "node1.lab", NULL, "node 1, node1, on eth0."},
        {"fast1, node1.lab", "node1", NULL, "node 1, node1.lab, on eth0."},
        {"node1, node1.lab", "node1.lab", NULL, "node 1, node1.lab, on eth0."},
        {"node1.far, node10, fast1", "node1.lab", NULL, "node 2, fast1, on eth1."},
        {"[2001:db8::2], [2001:db8::1]", "node1", NULL, "node 1, [2001:db8::1], on eth2."},
        {"192.0.2.1, fast1", "node1", NULL, "say which it is with --name"},
        {"node1.lab, node1.far", "node1", NULL, "say which it is with --name"},
        {"node2, node3", "node1", NULL, "no node in the list has this machine's name, \"node1\""},
    };
    check_all(samples, LENGTH(samples));
}

static void an_address_that_peers_cannot_use_is_refused(UNUSED void **state)
{
    static const struct sample samples[] = {
        {"node1, node2", "node2", NULL, "\"node2\", is at 192.0.2.2, which no interface here has"},
        {"node1, node3", "node3", NULL, "cannot look up this node, \"node3\""},
        {"debian, node2", "debian", NULL, "loopback address 127.0.1.1, which \"node2\" cannot reach"},
        {"debian, 127.0.0.2", "debian", NULL, "node 0, debian, on lo."},
        {"debian, node3, 127.0.0.2", "debian", NULL, "node 0, debian, on lo."},
        {"debian, node3, node2", "debian", NULL, "which \"node2\" cannot reach"},
    };
    check_all(samples, LENGTH(samples));
}

static void the_address_and_key_are_filled_in(UNUSED void **state)
{
    struct identity identity;
    scratch_write("key", " \n" KEY "\r\n", 0640);
    check(&(struct sample){"node1:80", "node1", NULL, "on eth0."}, &identity);

    struct sockaddr_in address;
    memcpy(&address, &identity.address, sizeof(address));
    assert_string_equal(inet_ntoa(address.sin_addr), "192.0.2.1");
    assert_int_equal(ntohs(address.sin_port), 80);
    for (int i = 0; i < KEY_BYTES; i++)
        assert_int_equal(identity.key[i], i);
}

static void a_bad_key_is_refused_with_what_to_do(UNUSED void **state)
{
    static const struct {
        const char *text;
        mode_t mode;
        const char *expected;
    } keys[] = {
        {"", 0600, "is not 64 hexadecimal digits"},
        {&KEY[1], 0600, "is not 64"},
        {&KEY[2], 0600, "is not 64"},
        {KEY "00", 0600, "is not 64"},
        {KEY " x", 0600, "is not 64"},
        {KEY, 0644, "is open to every user; run \"chmod o= /"},
    };
    struct identity identity;
    for (size_t i = 0; i < LENGTH(keys); i++) {
        scratch_write("key", keys[i].text, keys[i].mode);
        check(&(struct sample){"node1", "node1", NULL, keys[i].expected}, &identity);
    }
    unlink("key");
    check(&(struct sample){"node1", "node1", NULL, "make one with \"collctl keygen /"}, &identity);
}

static void a_credential_stands_for_the_usual_key_file_only(UNUSED void **state)
{
    struct identity identity;
    char error[CONFIG_ERROR_BYTES];
    CLEANUP(config_free) struct config *usual = scratch_load("[cluster]\nnodes = node1\n");
    scratch_write("cluster.key", KEY, 0600);
    setenv("CREDENTIALS_DIRECTORY", ".", 1);

    assert_int_equal(identity_find(usual, "node1", &identity, error), 0);
    for (int i = 0; i < KEY_BYTES; i++)
        assert_int_equal(identity.key[i], i);

    unlink("key");
    check(&(struct sample){"node1", "node1", NULL, "no cluster key at /"}, &identity);
    unsetenv("CREDENTIALS_DIRECTORY");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_daemon_needs_no_address_or_key),
        cmocka_unit_test(a_name_picks_its_entry),
        cmocka_unit_test(the_host_name_picks_an_entry_or_else_an_address_does),
        cmocka_unit_test(an_address_that_peers_cannot_use_is_refused),
        cmocka_unit_test(the_address_and_key_are_filled_in),
        cmocka_unit_test(a_bad_key_is_refused_with_what_to_do),
        cmocka_unit_test(a_credential_stands_for_the_usual_key_file_only),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
