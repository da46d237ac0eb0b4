/* Error reporting for the verbs. */
#include "client/ctl/common/verb.h"

#include <err.h>
#include <stdarg.h>

enum exit_code fail(enum exit_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    return code;
}

/* With no memory for a few lines of output, there is nothing better to do than stop. */
void *must(void *allocated)
{
    if (!allocated)
        errx(EXIT_FAILED, "out of memory");
    return allocated;
}
