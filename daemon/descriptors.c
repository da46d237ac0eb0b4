/* Who may take the last descriptors under the daemon's limit. */
#include "daemon/descriptors.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>

#include "proto/base/base.h"
#include "proto/base/limit.h"

/* The kernel hands out the lowest free number, so a search from the top is short unless few are left. */
bool descriptors_suffice(enum descriptor_use use)
{
    struct pollfd numbers[32];
    unsigned next = (unsigned)MIN(limit_get(RLIMIT_NOFILE), INT_MAX), unused = 0;

    while (next > 0 && unused < use) {
        nfds_t count = 0;
        while (next > 0 && count < LENGTH(numbers))
            numbers[count++] = (struct pollfd){.fd = (int)--next};
        poll(numbers, count, 0);
        while (count > 0)
            unused += numbers[--count].revents == POLLNVAL;
    }
    if (unused < use)
        errno = EMFILE;
    return unused >= use;
}
