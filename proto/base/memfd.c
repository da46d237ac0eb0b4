/* Sealed memfds. */
#include "proto/base/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "proto/base/base.h"
#include "proto/base/limit.h"

int memfd_sealed(const char *name, size_t bytes)
{
    /* ftruncate would raise SIGXFSZ, and a library must leave its program's signals alone. */
    if (bytes > limit_get(RLIMIT_FSIZE))
        return -EFBIG;

    CLEANUP(close) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    return take_fd(&fd);
}

int memfd_sealed_size(int fd, size_t *bytes)
{
    /* Touching a page of a file that has shrunk, or a huge page that the pool lacks, raises SIGBUS. */
    const int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) < 0 || system.f_type != TMPFS_MAGIC ||
        fstat(fd, &file) < 0)
        return -EBADF;

    *bytes = (size_t)file.st_size;
    return 0;
}

int memfd_map(int fd, size_t bytes, void **base)
{
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return -errno;
    *base = mapped;
    return 0;
}
