/* How a verb fails. */
#include "client/ctl/verb.h"

#include <err.h>
#include <stdarg.h>

enum outcome fail(enum outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    return outcome;
}
