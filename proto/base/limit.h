/* The process's resource limits, named as the shell's ulimit names them. Any thread may call these. A text
 * that one returns lasts until that thread's next call. */
#pragma once

#include <stddef.h>
#include <sys/resource.h>

/* Returns the soft limit on `resource`, or RLIM_INFINITY. */
rlim_t limit_get(int resource);

/* "the limit on file size (ulimit -f) is 1 MiB". `resource` is RLIMIT_AS, CPU, DATA, FSIZE, MEMLOCK, NOFILE,
 * NPROC, SIGPENDING or STACK. */
const char *limit_describe(int resource);

/* Like strerror, followed by each finite limit that can cause the error: "Too many open files; the limit on
 * open files (ulimit -n) is 128". It knows EMFILE, EFBIG, ENOMEM, and the EAGAIN of fork and pthread_create.
 * Leaves errno as it was. */
const char *limit_explain(int error);

/* Makes a write past the limit on file size fail with EFBIG, rather than end the process. Programs that it
 * starts are not affected. Not for libcolld, which leaves signals alone. */
void limit_catch_file_size(void);

/* Exits with a message if the main thread's stack may not grow to `bytes`. It needs little stack itself. */
void limit_require_stack(const char *program, size_t bytes);
