/* The kinds of fault. */
#include "tests/chaos/faults.h"

#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>

static void stop(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    assert_return_code(kill(pid, SIGSTOP), errno);
    AWAIT(file_contains(path, "(stopped)"));
}

static void kill_rank(const struct fault *fault)
{
    workload_kill(fault->workload, fault->rank);
}

/* The second kill comes a few milliseconds later, while the survivors learn of the first, shrink or
 * resume. */
static void kill_second_rank(const struct fault *fault)
{
    usleep((useconds_t)fault->microseconds / 16);
    workload_kill(fault->workload, fault->second_rank);
}

static void stop_rank(const struct fault *fault)
{
    stop(fault->workload->job->pids[fault->rank]);
}

static void continue_rank(const struct fault *fault)
{
    kill(fault->workload->job->pids[fault->rank], SIGCONT);
}

static void abort_group(const struct fault *fault)
{
    sem_post(&fault->workload->control.rank_states[fault->rank].abort);
    AWAIT(workload_failed(fault->workload));
}

static void crash_daemon(const struct fault *fault)
{
    node_restart(fault->node, SIGKILL);
}

/* The second crash comes while the groups resume. */
static void crash_daemon_again(const struct fault *fault)
{
    usleep((useconds_t)fault->microseconds / 16);
    node_restart(fault->microseconds % 2 ? fault->node : fault->second_node, SIGKILL);
}

static void crash_two_daemons(const struct fault *fault)
{
    const struct manager *second = cluster.nodes[fault->second_node].manager;
    const int starts = second->starts;

    kill(second->daemon, SIGKILL);
    node_restart(fault->node, SIGKILL);
    AWAIT(second->starts > starts);
}

static void crash_second_daemon(const struct fault *fault)
{
    node_restart(fault->second_node, SIGKILL);
}

static void restart_daemon(const struct fault *fault)
{
    node_restart(fault->node, SIGTERM);
}

static void reset_connections(const struct fault *fault)
{
    node_reset_connections(fault->node);
}

/* The descriptor store goes with the manager. */
static void kill_manager(const struct fault *fault)
{
    node_kill(fault->node);
}

static void start_manager(const struct fault *fault)
{
    node_start(fault->node);
}

static void freeze_daemon(const struct fault *fault)
{
    stop(fault->daemon);
}

static void thaw_daemon(const struct fault *fault)
{
    kill(fault->daemon, SIGCONT);
}

/* Sets the host's port on the lab's bridge up or down. Running "ip" would take longer than most calls. */
static void set_cable(int node, bool plugged)
{
    CLEANUP(close) const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq port = {0};
    snprintf(port.ifr_name, sizeof(port.ifr_name), "%s", cluster.nodes[node].name);
    assert_return_code(ioctl(fd, SIOCGIFFLAGS, &port), errno);
    port.ifr_flags = (short)(plugged ? port.ifr_flags | IFF_UP : port.ifr_flags & ~IFF_UP);
    assert_return_code(ioctl(fd, SIOCSIFFLAGS, &port), errno);
}

static void pull_cable(const struct fault *fault)
{
    set_cable(fault->node, false);
}

static void plug_cable(const struct fault *fault)
{
    set_cable(fault->node, true);
}

static void linger(const struct fault *fault)
{
    usleep((useconds_t)fault->microseconds);
}

/* The other nodes and the daemon's own ranks time out at about the same time. This thaws it before or after
 * that. */
static void thaw_daemon_late(const struct fault *fault)
{
    usleep(10 * (useconds_t)fault->microseconds);
    thaw_daemon(fault);
}

const struct fault_kind fault_kinds[FAULT_KINDS] = {
    {"kill a rank", 20, SCOPE_RANK, COLLD_ERR_RANK_LOST, .apply = kill_rank},
    {"kill two ranks", 8, SCOPE_RANK, COLLD_ERR_RANK_LOST, kill_rank, .follow_up = kill_second_rank},
    {"kill a rank and a daemon", 7, SCOPE_RANK, COLLD_ERR_RANK_LOST, kill_rank,
     .follow_up = crash_second_daemon},
    {"abort", 8, SCOPE_RANK, COLLD_ERR_ABORTED, .apply = abort_group},
    {"stop a rank briefly", 8, SCOPE_RANK, COLLD_OK, stop_rank, linger, .lift = continue_rank},
    {"stop a rank past the timeout", 1, SCOPE_RANK, COLLD_ERR_TIMEOUT, stop_rank, .lift = continue_rank},
    {"crash a daemon", 12, SCOPE_DAEMON, COLLD_OK, crash_daemon, .ends_daemon = true},
    {"crash two daemons", 6, SCOPE_DAEMON, COLLD_OK, crash_two_daemons, .ends_daemon = true},
    {"crash a daemon during a resume", 7, SCOPE_DAEMON, COLLD_OK, crash_daemon, crash_daemon_again,
     .ends_daemon = true},
    {"restart a daemon", 5, SCOPE_DAEMON, COLLD_OK, restart_daemon, .ends_daemon = true},
    {"reset a daemon's connections", 7, SCOPE_DAEMON, COLLD_OK, .apply = reset_connections},
    {"kill a daemon and its manager", 1, SCOPE_DAEMON, COLLD_ERR_RANK_LOST, kill_manager,
     .lift = start_manager, .ends_daemon = true},
    {"freeze a daemon briefly", 5, SCOPE_DAEMON, COLLD_OK, freeze_daemon, linger, .lift = thaw_daemon},
    {"freeze a daemon past peer_timeout", 1, SCOPE_DAEMON, COLLD_ERR_RANK_LOST, freeze_daemon,
     .lift = thaw_daemon_late, .freezes = true},
    {"pull a cable briefly", 3, SCOPE_CABLE, COLLD_OK, pull_cable, linger, .lift = plug_cable},
    {"pull a cable past peer_timeout", 1, SCOPE_CABLE, COLLD_ERR_RANK_LOST, pull_cable, .lift = plug_cable},
};

rank_set fault_victims(const struct fault *fault, const struct workload *workload)
{
    if (fault->kind->scope == SCOPE_RANK) {
        const rank_set second = fault->kind->follow_up == kill_second_rank ? 1U << fault->second_rank : 0;
        return workload == fault->workload ? 1U << fault->rank | second : 0;
    }
    const rank_set there = workload_on(workload, fault->node);
    return fault->kind->scope == SCOPE_CABLE && there == workload->all ? 0 : there;
}
