/* colld_wait, for the requests of collectives and of messages. */
#include "client/lib/message.h"
#include "client/lib/op/wait.h"

colld_status colld_wait(colld_request *request, int timeout_ms)
{
    if (!request)
        return fail(COLLD_ERR_ARGUMENT, "the request is NULL");
    if (request->released)
        return fail(COLLD_ERR_ARGUMENT, "the request has been released by an earlier wait");

    const int64_t until = wait_deadline(timeout_ms);
    const colld_status status = request->stream_call ? message_wait_queued(request->stream_call, until)
                                : request->message   ? message_wait(request->message, until)
                                                     : wait_for_request(request, until);
    /* A poll returns before the point at which a longer wait does this. */
    if (status == COLLD_PENDING && !until)
        wait_run_hook();
    return status;
}
