/* Interposes the function that UCX starts its threads with. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <ucs/type/status.h>

#include "daemon/transport/host/ucx.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"

/* UCX installs no header for it. */
PRINTF(4)
ucs_status_t ucs_pthread_create(pthread_t *thread, void *(*run)(void *), void *context, const char *format,
                                ...);

/* UCX starts its event thread with the first worker, and aborts if it cannot. Here the daemon exits, and says
 * why. */
__attribute__((visibility("default"), used)) ucs_status_t
ucs_pthread_create(pthread_t *thread, void *(*run)(void *), void *context, const char *format, ...)
{
    const int r = pthread_create(thread, NULL, run, context);
    if (r != 0) {
        log_error("cannot start UCX's thread: %s", limit_explain(r));
        ucx_exit(EXIT_FAILURE);
    }

    char name[16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);
    pthread_setname_np(*thread, name);
    return UCS_OK;
}
