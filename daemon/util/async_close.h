/* Closes descriptors that came from clients, on a thread of its own. The last close of a file can block for
 * as long as its sender likes, and so can that of a socket in which such a file is still queued. The
 * thread gives each a millisecond, unless it waits in a way that no signal ends. */
#pragma once

int async_close_start(void);
void async_close(int fd);

static inline void async_close_cleanup(const int *fd)
{
    if (*fd >= 0)
        async_close(*fd);
}
