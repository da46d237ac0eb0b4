/* Completing and releasing requests, and their error messages. */
#include "client/lib/op/request.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

#include "client/lib/op/staging.h"

/* The first spare request may hold a call that is about to be posted, so it stays first. */
static void request_recycle(struct colld_request *request)
{
    struct colld_request **link =
        request->group->spare ? &request->group->spare->next : &request->group->spare;
    request->released = true;
    request->next = *link;
    *link = request;
}

/* The other ranks may have finished the call, so an error here breaks the group. */
static colld_status finish_staged(struct colld_request *request, colld_status status, const char **cause)
{
    struct staging *staging = TAKE(request->args.staging);

    if (status == COLLD_OK) {
        status = staging_upload(staging, &request->group->work, request->bounce.result);
        if (status != COLLD_OK) {
            static _Thread_local char text[CAUSE_BYTES];
            snprintf(text, sizeof(text), "could not copy the result to its GPU: %.200s", colld_last_error());
            colld_abort(request->group, *cause = text);
        }
    }
    staging_put(staging);
    return status;
}

void request_finish(struct colld_request *request, colld_status status, const char *cause)
{
    DL_DELETE(request->group->unfinished, request);
    const struct coll_args *args = &request->args;
    if (status == COLLD_OK && request->bounce.result && !(args->staging && args->staging->devices[OUTPUT]))
        blocks_unpack(&args->blocks[OUTPUT], types[args->signature.type].size, request->bounce.result,
                      args->buffers[OUTPUT]);
    if (args->staging)
        status = finish_staged(request, status, &cause);
    if (request->bounce.memory)
        colld_free(request->bounce.memory);
    memory_release(&request->hold);

    /* A call with a bad argument failed at its post, and nobody holds its request. Nobody holds a detached
     * call's either, but the first error among those is kept. */
    if (args->signature.fault ||
        (request->path.detaches && (status == COLLD_OK || request->group->unreported)))
        return request_recycle(request);
    if (request->path.detaches)
        request->group->unreported = request;
    request->status = status;
    request->error = cause ? strdup(cause) : NULL;
}

colld_status request_collect(struct colld_request *request)
{
    request_recycle(request);
    if (request->status == COLLD_OK)
        return COLLD_OK;

    CLEANUP(free) char *cause = TAKE(request->error);
    return call_fail(request->group, signature_name(&request->args.signature), request->number,
                     request->status, cause ? cause : "failed, and there was no memory to keep the cause");
}

colld_status message_fail(const char *group, bool receives, int peer, int tag, colld_status status,
                          const char *cause)
{
    if (peer == COLLD_ANY_RANK && receives)
        return fail(status, "recv from any rank with tag %d in group \"%s\": %s", tag, group, cause);
    return fail(status, "%s rank %d with tag %d in group \"%s\": %s", receives ? "recv from" : "send to",
                peer, tag, group, cause);
}

colld_status call_fail(const struct colld_group *group, const char *call, uint64_t number,
                       colld_status status, const char *cause)
{
    /* The status may come from the shared segment, so check it before indexing. */
    const colld_status counted = (unsigned)status < STATUS_COUNT ? status : COLLD_ERR_SYSTEM;
    if (status == STATUS_CHANNEL_CLOSED)
        return status;
    call_stats_add(&shm_member_area(&group->shm, group->work.member)->call_stats.failures[counted], 1);
    if (group->label.parent)
        return message_fail(group->label.parent, group->rank == 1, (int)group->label.ranks[!group->rank],
                            group->label.tag, status, cause);
    return fail(status, "%s #%" PRIu64 " in group \"%s\": %s", call, number, group->shm.header.name, cause);
}

void member_describe(const struct colld_group *group, uint32_t member, char text[RANK_TEXT_BYTES])
{
    const struct group_shm *shm = &group->shm;
    rank_describe(group_shown_rank(group, shm->members[member].rank), shm->members[member].pid,
                  shm_node_name(shm, shm->header.node), text);
}
