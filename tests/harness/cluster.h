/* Real daemons for a test: on loopback, or on the hosts of a lab if $LAB names its script. In the machine of
 * tests/rdma/vm, they take turns on its two hosts. */
#pragma once

#include "control.pb-c.h"
#include "proto/base/clock.h"
#include "proto/socket/channel.h"
#include "tests/harness/manager.h"
#include "tests/harness/testing.h"

#define CLUSTER_NODES_MAX 32

/* This is long, because its only purpose is to turn a hang into a failure. */
#define TEST_TIMEOUT (120 * SECOND)

#define EVENTUALLY(condition) \
    for (const int64_t until = clock_now() + TEST_TIMEOUT; !(condition); usleep(2000)) \
        if (clock_now() > until) \
    fail_msg("never came true: %s", #condition)

struct cluster_options {
    int nodes;
    bool no_lending;
    const char *peer_timeout; /* NULL for one that does not expire on a loaded machine; "" for the default */
    bool unstarted;
    bool managed; /* each daemon runs under a service manager */
    const char *daemon_keys; /* for [daemon] */
    const char *config; /* whole sections, for the end of every colld.conf */
    const char *node_configs[CLUSTER_NODES_MAX]; /* if set, replaces `config` for that node */
};

struct test_node {
    pid_t pid; /* 0 unless it runs; the manager's, if there is one */
    struct manager *manager;
    char name[32], socket[96], config[96], log[96];
    int port_holder;
};

/* One test has one cluster at a time. */
extern struct cluster {
    char directory[64];
    int size;
    int dead_port, dead_port_holder; /* on loopback, where nothing listens */
    struct test_node nodes[CLUSTER_NODES_MAX];
} cluster;

void cluster_start(struct cluster_options options);

/* Waits for every group and client to be gone, and then for each daemon to exit cleanly. */
void cluster_stop(void);

/* A cmocka teardown: clears up after a test that failed, and shows its daemons' logs. */
int cluster_teardown(void **state);
#define CLUSTER_TEST(name) cmocka_unit_test_teardown(name, cluster_teardown)

void node_start(int node);
/* Runs another daemon like it, with one more option, until that exits. Returns the exit status. */
int node_run(int node, const char *option, const char *value);
void node_stop(int node);
void node_kill(int node);
/* Sends a managed daemon the signal, and waits for the next to be ready. */
void node_restart(int node, int signal);
/* Returns the daemon's pid, with or without a manager. */
pid_t node_daemon(int node);
/* Resets each of the daemon's TCP connections. It must have some. */
void node_reset_connections(int node);
/* Resets just one of them. */
void node_reset_one_connection(int node, int choice);
/* Rewrites the node's colld.conf. */
void node_configure(int node, struct cluster_options options);
void node_write_key(int node, char digit);

/* Returns -1 if no daemon listens. */
int node_connect(int node, struct channel *channel);
/* The reply, or NULL if the daemon hung up. */
Pb__Reply *channel_ask(struct channel *channel, Pb__Request *request, int passed_fd, int *received_fd);
/* The status of the reply, or NO_DAEMON. A NULL `argument` stands for an empty one. */
Pb__Status channel_request(struct channel *channel, Pb__Request__KindCase kind, void *argument, int passed_fd,
                           int *received_fd);
/* A request with no arguments, on a connection of its own. */
Pb__Reply *node_ask(int node, Pb__Request__KindCase kind);

bool node_is_idle(int node);
/* Returns the number of ranks that wait in a join on the node. */
size_t node_waiting_ranks(int node);
/* Whether the node has a data link over the device. A device that has just come back takes a while to get
 * one. */
bool node_has_link(int node, const char *device);
bool node_logged(int node, const char *text);

bool file_contains(const char *path, const char *text);
size_t count_descriptors(pid_t pid);

/* Forks a child that dies with the test, and that the teardown kills if it is still there. */
pid_t child_fork(void);
/* Waits for the child, and returns its wait status. */
int child_wait(pid_t pid);
