/* Counts the free descriptors under the daemon's limit. */
#include "daemon/util/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "proto/base/base.h"
#include "proto/base/limit.h"

/* The kernel hands out the lowest free number, so a search from the top is short unless few are left. */
bool descriptors_suffice(enum descriptor_use use)
{
    unsigned unused = 0;
    for (int fd = (int)MIN(limit_get(RLIMIT_NOFILE), INT_MAX); fd-- > 0 && unused < use;)
        unused += fcntl(fd, F_GETFD) < 0;
    errno = EMFILE;
    return unused >= use;
}
