/* The process's resource limits, named as the shell's ulimit names them. */
#include "proto/base/limit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/base.h"

#define TEXT_BYTES 256

static const struct limit {
    int resource;
    char option;
    const char *name;
    const char *unit; /* NULL for bytes */
    int errors[2]; /* errno values that exceeding it causes */
} limits[] = {
    {RLIMIT_NOFILE, 'n', "open files", "", {EMFILE}},
    {RLIMIT_FSIZE, 'f', "file size", NULL, {EFBIG}},
    {RLIMIT_NPROC, 'u', "processes and threads", "", {EAGAIN}},
    /* pthread_create gives EAGAIN when it cannot map a stack. */
    {RLIMIT_AS, 'v', "address space", NULL, {ENOMEM, EAGAIN}},
    {RLIMIT_DATA, 'd', "data size", NULL, {ENOMEM, EAGAIN}},
    {RLIMIT_STACK, 's', "stack size", NULL, {0}},
    {RLIMIT_CPU, 't', "CPU time", " s", {0}},
    {RLIMIT_MEMLOCK, 'l', "locked memory", NULL, {0}},
    {RLIMIT_SIGPENDING, 'i', "pending signals", "", {0}},
};

static _Thread_local char text[TEXT_BYTES];

rlim_t limit_get(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static void append(const struct limit *limit)
{
    static const char *const byte_units[] = {" bytes", " KiB", " MiB", " GiB", " TiB"};
    uintmax_t value = limit_get(limit->resource);
    size_t scale = 0;
    for (; !limit->unit && value && value % KIB == 0 && scale + 1 < LENGTH(byte_units); scale++)
        value /= KIB;

    char amount[32] = "unlimited";
    if (value != RLIM_INFINITY)
        snprintf(amount, sizeof(amount), "%ju%s", value, limit->unit ?: byte_units[scale]);
    const size_t used = strlen(text);
    snprintf(text + used, sizeof(text) - used, "%sthe limit on %s (ulimit -%c) is %s", used ? "; " : "",
             limit->name, limit->option, amount);
}

const char *limit_describe(int resource)
{
    text[0] = '\0';
    for (const struct limit *limit = limits; limit < limits + LENGTH(limits); limit++)
        if (limit->resource == resource)
            append(limit);
    return text;
}

const char *limit_explain(int error)
{
    const int saved = errno;
    snprintf(text, sizeof(text), "%s", strerror(error));
    for (const struct limit *limit = limits; error && limit < limits + LENGTH(limits); limit++)
        if ((limit->errors[0] == error || limit->errors[1] == error) &&
            limit_get(limit->resource) != RLIM_INFINITY)
            append(limit);
    errno = saved;
    return text;
}

static void do_nothing(UNUSED int number)
{
}

/* Uses a handler because, unlike SIG_IGN, it is reset by exec. */
void limit_catch_file_size(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

void limit_require_stack(const char *program, size_t bytes)
{
    if (limit_get(RLIMIT_STACK) >= bytes)
        return;

    /* fprintf to stderr would put a buffer of 8 KiB on the stack. */
    char message[TEXT_BYTES];
    snprintf(message, sizeof(message), "%s: cannot start: %s, and it takes %zu KiB\n", program,
             limit_describe(RLIMIT_STACK), bytes / KIB);
    UNUSED const ssize_t written = write(STDERR_FILENO, message, strlen(message));
    _exit(EXIT_FAILURE);
}
