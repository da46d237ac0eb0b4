/* A network namespace that hides private daemons' ports from this machine's other users. */
#include "client/ctl/run/network.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "proto/base/base.h"

static int map_to_itself(const char *path, unsigned id)
{
    CLEANUP(close) const int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 || dprintf(fd, "%u %u 1", id, id) < 0 ? -errno : 0;
}

static int deny_setgroups(void)
{
    CLEANUP(close) const int fd = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
    return fd < 0 || dprintf(fd, "deny") < 0 ? -errno : 0;
}

/* The ids map to themselves, so that a daemon inside sees the ranks outside as its own user's. */
static int unshare_user(void)
{
    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER) < 0)
        return -errno;
    return map_to_itself("/proc/self/uid_map", uid) ?: deny_setgroups() ?: map_to_itself("/proc/self/gid_map", gid);
}

static int unshare_network(void)
{
    if (unshare(CLONE_NEWNET) < 0)
        return -errno;
    CLEANUP(close) const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0 ? -errno : 0;
}

/* Creates the namespaces and stops, so that the parent can open them. On failure, exits with the errno. */
static _Noreturn void run_namespace_child(bool own_user)
{
    const int r = (own_user ? unshare_user() : 0) ?: unshare_network();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (r == 0)
        raise(SIGSTOP);
    _exit(r < 0 ? -r : EINTR);
}

static int open_namespace(pid_t pid, const char *kind, int *fd)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? -errno : 0;
}

/* A child creates them, since a process cannot leave a user namespace. */
static int create_namespaces(struct network *network, bool own_user)
{
    const pid_t child = fork();
    if (child == 0)
        run_namespace_child(own_user);
    int status;
    if (child < 0 || waitpid(child, &status, WUNTRACED) < 0)
        return -errno;
    if (!WIFSTOPPED(status))
        return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;

    const int r = (own_user ? open_namespace(child, "user", &network->user) : 0)
                      ?: open_namespace(child, "net", &network->net);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return r;
}

int network_open(struct network *network)
{
    *network = NETWORK_SHARED;
    return create_namespaces(network, false) == 0 ? 0 : create_namespaces(network, true);
}

void network_cleanup(const struct network *network)
{
    close_cleanup(&network->user);
    close_cleanup(&network->net);
}

int network_enter(const struct network *network)
{
    if (network->net < 0)
        return 0;
    if (network->user >= 0 && setns(network->user, CLONE_NEWUSER) < 0)
        return -errno;
    return setns(network->net, CLONE_NEWNET) < 0 ? -errno : 0;
}
