/* Closes descriptors that came from clients, on a thread of its own. */
#include "daemon/clients/discard.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>

#include "proto/base/base.h"

/* A pipe of descriptor numbers. The thread lasts as long as the process. */
static int queue[2] = {-1, -1};

static void *close_all(UNUSED void *context)
{
    for (int fd; read(queue[0], &fd, sizeof(fd)) == sizeof(fd);)
        close(fd);
    return NULL;
}

int discard_start(void)
{
    pthread_t thread;
    if (pipe2(queue, O_CLOEXEC) < 0 || fcntl(queue[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;

    const int r = pthread_create(&thread, NULL, close_all, NULL);
    return r != 0 ? -r : -pthread_detach(thread);
}

/* If the thread is so far behind that the pipe is full, the descriptor stays open. */
void discard(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    UNUSED const ssize_t queued = write(queue[1], &fd, sizeof(fd));
}
