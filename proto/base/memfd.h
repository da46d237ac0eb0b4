/* Sealed memfds: shared memory that no other process can shrink. */
#pragma once

#include <stddef.h>

/* Returns a new memfd of fixed size, or -errno. Past RLIMIT_FSIZE it returns -EFBIG and raises no signal. */
int memfd_sealed(const char *name, size_t bytes);

/* Gets the size of `fd`. Returns 0, or -EBADF unless it is on tmpfs and sealed against shrinking. */
int memfd_sealed_size(int fd, size_t *bytes);

/* Maps `fd` shared and writable. Borrows `fd`. Returns 0 or -errno. */
int memfd_map(int fd, size_t bytes, void **base);
