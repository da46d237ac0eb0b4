/* The Unix socket that clients connect to. */
#include "daemon/clients/listener.h"

#include <errno.h>
#include <libgen.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/util/async_close.h"
#include "daemon/util/descriptors.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"
#include "proto/base/limit.h"
#include "proto/shm/layout.h"
#include "proto/socket/locate.h"

#define ACCEPTS_PER_TURN 16
#define BACKOFF_TIME (20 * MILLISECOND)
#define LOG_INTERVAL (10 * SECOND)

struct listener {
    struct clients *clients;
    char path[PATH_MAX];
    bool made_file;
    int fd;
    struct event *accepting, *resume;
    int spare; /* closed to make room for refusing a client when descriptors run out */
    int64_t quiet_until;
};

static void refuse_connection(struct listener *listener, int error)
{
    char why[CAUSE_BYTES];
    snprintf(why, sizeof(why), "the daemon cannot take another process: %s", limit_explain(error));
    Pb__Reply reply = {PB_BASE(reply), .id = FIRST_REQUEST_ID, .result = PB__STATUS__SYSTEM, .error = why};

    close_cleanup(&(int){take_fd(&listener->spare)});
    struct channel channel;
    channel_open(&channel, accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC), 0);
    channel.discard = async_close;
    channel_queue(&channel, &reply.base, -1);
    channel_close(&channel);
}

/* Refuses one client and stops accepting briefly. Without free descriptors the socket stays readable, so
 * retrying at once would spin. */
static void back_off(struct listener *listener, int error)
{
    if (clock_now() >= listener->quiet_until) {
        log_warning("cannot accept a client: %s", limit_explain(error));
        listener->quiet_until = clock_now() + LOG_INTERVAL;
    }
    refuse_connection(listener, error);
    event_del(listener->accepting);
    timer_set(listener->resume, BACKOFF_TIME);
}

/* Accepts a limited batch, because clients can connect faster than they are accepted. */
static void on_acceptable(int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (!descriptors_suffice(DESCRIPTORS_FOR_CLIENT))
            return back_off(listener, errno);

        const int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (accepted < 0 && errno == EAGAIN)
            return;
        if (accepted < 0)
            return back_off(listener, errno);

        const int r = client_new(listener->clients, accepted);
        if (r < 0 && r != -EDQUOT)
            log_warning("cannot take a new client: %s", strerror(-r));
    }
}

static void on_resume(UNUSED int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;
    listener->spare = eventfd(0, EFD_CLOEXEC);
    event_add(listener->accepting, NULL);
}

static int take_activated(struct listener *listener)
{
    CLEANUP(close) int fd = store_take_listener(listener->clients->runtime->store);
    struct sockaddr_un address = {0};
    if (sd_is_socket(fd, AF_UNIX, SOCK_STREAM, 1) <= 0) {
        log_error("the service manager passed something other than a listening Unix stream socket");
        return -ENOTSOCK;
    }
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address) - 1});
    snprintf(listener->path, sizeof(listener->path), "%s", address.sun_path);
    return take_fd(&fd);
}

static void choose_path(struct listener *listener, const char *path)
{
    if (!path)
        path = getenv("COLLD_SOCKET");
    if (path && *path)
        snprintf(listener->path, sizeof(listener->path), "%s", path);
    else if (geteuid() == 0 || socket_user_path(listener->path) < 0)
        snprintf(listener->path, sizeof(listener->path), "%s", SYSTEM_SOCKET);
}

/* Removes a socket that a killed daemon left behind, and nothing else. */
static void clear_stale(const char *path)
{
    char tried[PATH_MAX];
    struct stat file;
    CLEANUP(close) const int fd = socket_connect(path, tried);
    if (fd == -ECONNREFUSED && lstat(path, &file) == 0 && S_ISSOCK(file.st_mode))
        unlink(path);
}

static int bind_own(struct listener *listener)
{
    struct sockaddr_un address;
    const int r = socket_address(listener->path, &address);
    if (r < 0)
        return r;

    char directory[PATH_MAX];
    if (mkdir(dirname(memcpy(directory, listener->path, PATH_MAX)), 0755) < 0 && errno != EEXIST)
        return -errno;
    clear_stale(listener->path);

    CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    listener->made_file = true;

    /* Every user may connect, and the kernel reports who they are. A private directory can restrict
     * access. */
    if (chmod(listener->path, 0666) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

static int open_own(struct listener *listener, const char *path)
{
    choose_path(listener, path);
    const int fd = bind_own(listener);
    struct stat file;
    if (fd == -EADDRINUSE && lstat(listener->path, &file) == 0)
        log_error("cannot listen at %s: %s", listener->path,
                  S_ISSOCK(file.st_mode) ? "another daemon does" : "a file that is no socket is there");
    else if (fd < 0)
        log_error("cannot listen at %s: %s; choose another path with --socket", listener->path,
                  strerror(-fd));
    return fd;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->made_file)
        unlink(listener->path);
    event_destroy(listener->accepting);
    event_destroy(listener->resume);
    close_cleanup(&listener->fd);
    close_cleanup(&listener->spare);
    free(listener);
}
DEFINE_CLEANUP(struct listener *, listener_free)

int listener_new(struct clients *clients, const char *path, struct listener **out)
{
    CLEANUP(listener_free) struct listener *listener = calloc(1, sizeof(*listener));
    if (!listener)
        return -ENOMEM;
    listener->clients = clients;
    listener->spare = eventfd(0, EFD_CLOEXEC);

    const int fd = listener->fd =
        clients->runtime->store ? take_activated(listener) : open_own(listener, path);
    if (fd < 0)
        return fd;

    evutil_make_socket_nonblocking(fd);
    listener->resume = evtimer_new(clients->runtime->base, on_resume, listener);
    listener->accepting =
        event_new(clients->runtime->base, fd, EV_READ | EV_PERSIST, on_acceptable, listener);
    if (!listener->resume || !listener->accepting || event_add(listener->accepting, NULL) < 0)
        return -ENOMEM;
    *out = TAKE(listener);
    return 0;
}

const char *listener_path(const struct listener *listener)
{
    return listener->path;
}
