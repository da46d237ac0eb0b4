/* A minimal service manager, for tests of restarts. */
#include "tests/harness/manager.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "proto/socket/channel.h"
#include "proto/socket/locate.h"
#include "saved.pb-c.h"

#define STORE_MAX 16384
#define FIRST_FD 3

static struct stored {
    char name[32];
    int fd;
} store[STORE_MAX] = {{"colld.socket", -1}};
static int count = 1;
static volatile sig_atomic_t stopping;

static int bind_socket(const char *path, int type)
{
    struct sockaddr_un address;
    const int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    unlink(path);
    if (socket_address(path, &address) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(1, "manager: %s", path);
    chmod(path, 0666);
    return fd;
}

static void keep_fd(void *kept, int fd)
{
    *(int *)kept = fd;
}

static void remove_named(const char *name)
{
    for (int i = count; --i > 0;) {
        if (strcmp(store[i].name, name) == 0) {
            close(store[i].fd);
            store[i] = store[--count];
        }
    }
}

static bool take_notification(struct manager *manager, int notify)
{
    char text[512] = "";
    CLEANUP(close) int fd = -1;
    if (socket_receive(notify, text, sizeof(text) - 1, keep_fd, &fd) <= 0)
        return false;

    const char *name = strstr(text, "FDNAME=");
    if (name && strstr(text, "FDSTOREREMOVE=1")) {
        remove_named(name + strlen("FDNAME="));
    } else if (name && count < STORE_MAX) {
        snprintf(store[count].name, sizeof(store[count].name), "%s", name + strlen("FDNAME="));
        store[count++].fd = take_fd(&fd);
    }
    manager->stored = count - 1;
    manager->starts += strstr(text, "READY=1") != NULL;
    manager->watchdog += strstr(text, "WATCHDOG=1") != NULL;
    return true;
}

static void forge_version(uint32_t version)
{
    uint8_t bytes[16];
    Pb__SavedDaemon change = PB__SAVED_DAEMON__INIT;
    change.saved_version = version;
    for (int i = 0; i < count; i++)
        if (store[i].name[0] == 's' && pwrite(store[i].fd, bytes, pb__saved_daemon__pack(&change, bytes),
                                              lseek(store[i].fd, 0, SEEK_END)) < 0)
            err(1, "manager");
}

static void pass_store(void)
{
    static char names[sizeof(store)];
    char number[16];
    size_t length = 0;

    for (int i = 0; i < count; i++)
        store[i].fd = fcntl(store[i].fd, F_DUPFD_CLOEXEC, FIRST_FD + count);
    for (int i = 0; i < count; i++) {
        dup2(store[i].fd, FIRST_FD + i);
        length +=
            (size_t)snprintf(names + length, sizeof(names) - length, "%s%s", i ? ":" : "", store[i].name);
    }
    setenv("LISTEN_FDNAMES", names, 1);
    snprintf(number, sizeof(number), "%d", count);
    setenv("LISTEN_FDS", number, 1);
    snprintf(number, sizeof(number), "%d", getpid());
    setenv("LISTEN_PID", number, 1);
    setenv("WATCHDOG_USEC", "400000", 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void supervise(struct manager *manager, int notify)
{
    int status;
    for (bool told = false; waitpid(manager->daemon, &status, WNOHANG) == 0;
         take_notification(manager, notify)) {
        if (stopping && !told)
            told = kill(manager->daemon, SIGTERM) == 0;
        poll(&(struct pollfd){notify, POLLIN, 0}, 1, 2);
    }
    while (take_notification(manager, notify))
        continue;
    manager->failures +=
        status != 0 && status != SIGKILL && !(manager->expects_crashes && WIFSIGNALED(status));
    manager->daemon = 0;
}

static void on_signal(UNUSED int signal)
{
    stopping = true;
}

void manager_run(struct manager *manager, const char *socket_path)
{
    char notify_path[PATH_MAX];
    snprintf(notify_path, sizeof(notify_path), "%s.notify", socket_path);
    const int notify = bind_socket(notify_path, SOCK_DGRAM);
    setenv("NOTIFY_SOCKET", notify_path, 1);
    store[0].fd = bind_socket(socket_path, SOCK_STREAM);
    listen(store[0].fd, SOMAXCONN);
    signal(SIGTERM, on_signal);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    while (!stopping && !manager->failures) {
        if (manager->saved_version)
            forge_version(manager->saved_version);
        const pid_t pid = fork();
        if (pid == 0)
            return pass_store();
        manager->daemon = pid;
        supervise(manager, notify);
        while (manager->holds_back && !stopping)
            usleep(1000);
    }
    unlink(socket_path);
    _exit(manager->failures);
}
