/* Shared memory that its other users cannot take away. */
#pragma once

#include <stddef.h>

/* Returns a memfd whose size is fixed, or -errno: -EFBIG, with no signal, past the limit on file size. */
int memfd_sealed(const char *name, size_t bytes);

/* -EBADF unless `fd` is ordinary shared memory that cannot shrink. */
int memfd_sealed_size(int fd, size_t *bytes);

int memfd_map(int fd, size_t bytes, void **base);
