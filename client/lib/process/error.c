/* The calling thread's last failure. */
#include "client/lib/process/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common.pb-c.h"
#include "proto/base/limit.h"

_Static_assert((int)COLLD_ERR_SYSTEM == PB__STATUS__SYSTEM, "the daemon's statuses are the public ones");

static _Thread_local char last_error[ERROR_BYTES];

colld_status fail(colld_status status, const char *format, ...)
{
    /* The previous message may be one of the arguments. */
    char text[ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    memcpy(last_error, text, strlen(text) + 1);
    return status;
}

colld_status fail_for_memory(void)
{
    return fail(COLLD_ERR_SYSTEM, "%s", limit_explain(ENOMEM));
}

const char *colld_last_error(void)
{
    return last_error;
}
