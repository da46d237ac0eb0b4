/* Reports a usage error once for the whole job. */
#include "client/bench/usage.h"

#include <err.h>
#include <stdarg.h>

#include "client/bench/backend.h"

/* The ranks join in order to wait for rank 0, since a launcher ends the job when the first of them fails. */
void usage_error(const char *format, ...)
{
    struct world world;
    const bool joined = backend_join(&world) == NULL;

    if (!joined || world.rank == 0) {
        va_list arguments;
        va_start(arguments, format);
        vwarnx(format, arguments);
        va_end(arguments);
    }
    if (joined) {
        backend_barrier(&(struct call){0});
        backend_leave();
    }
    exit(EXIT_USAGE);
}
