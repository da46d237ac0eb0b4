/* Where the daemon's socket is. */
#include "proto/socket/locate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/base/base.h"
#include "proto/base/limit.h"

int socket_address(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address->sun_path))
        return -ENAMETOOLONG;
    memcpy(address->sun_path, path, strlen(path) + 1);
    return 0;
}

int socket_user_path(char path[PATH_MAX])
{
    const char *directory = secure_getenv("XDG_RUNTIME_DIR");
    if (!directory || !*directory)
        return -ENOENT;
    snprintf(path, PATH_MAX, "%s/colld/colld.sock", directory);
    return 0;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address;
    const int r = socket_address(path, &address);
    if (r < 0)
        return r;

    CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    /* Bounds the wait for room in the backlog of a daemon that has stopped accepting. */
    const struct timeval timeout = {.tv_sec = 10};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
        return -errno;
    return take_fd(&fd);
}

int socket_connect(const char *chosen, char path[PATH_MAX])
{
    if (!chosen)
        chosen = secure_getenv("COLLD_SOCKET");
    const bool search = !chosen || !*chosen;

    snprintf(path, PATH_MAX, "%s", search ? SYSTEM_SOCKET : chosen);
    const int fd = connect_to(path);
    char user_path[PATH_MAX];
    if (fd >= 0 || !search || socket_user_path(user_path) < 0)
        return fd;

    const int user_fd = connect_to(user_path);
    if (user_fd < 0)
        return fd;
    memcpy(path, user_path, PATH_MAX);
    return user_fd;
}

void socket_explain(int error, const char *path, char *text, size_t size)
{
    if (error == -ENOENT || error == -ECONNREFUSED)
        snprintf(text, size,
                 "no daemon at %s: start it with \"systemctl start colld\", or use \"collctl run\"", path);
    else
        snprintf(text, size, "cannot reach a daemon at %s: %s", path,
                 error == -EAGAIN ? strerror(EAGAIN) : limit_explain(-error));
}
