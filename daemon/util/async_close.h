/* Closes descriptors that came from clients, on a separate thread.
 *
 * A client can make the last close of a file block for as long as it likes. The same goes for a socket in
 * which such a file is still queued. The thread interrupts each close after a millisecond, unless the wait
 * is uninterruptible. */
#pragma once

/* Starts the thread and takes over SIGURG. Call it once, before async_close. Returns 0 or -errno. */
int async_close_start(void);

/* Takes `fd` and queues it to be closed. Never blocks. Any thread may call it. */
void async_close(int fd);

/* For CLEANUP(async_close). Ignores a negative descriptor. */
static inline void async_close_cleanup(const int *fd)
{
    if (*fd >= 0)
        async_close(*fd);
}
