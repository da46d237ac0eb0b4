/* Completing and releasing requests, and their error messages. The caller holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Takes a request off the unfinished list and releases its buffers. On success, first copies any output
 * out of the bounce buffer. `cause` is copied, and is NULL for COLLD_OK. */
void request_finish(struct colld_request *request, colld_status status, const char *cause);

/* Puts a finished request on the free list and returns its status. Sets colld_last_error if it failed. */
colld_status request_collect(struct colld_request *request);

/* A channel's calls fail with this if its other end has closed it. Users never see it. */
#define STATUS_CHANNEL_CLOSED ((colld_status)PB__STATUS__CHANNEL_CLOSED)

/* Sets colld_last_error to `send to rank 3 with tag 7 in group "train": CAUSE`, and returns `status`. Needs
 * no lock. */
colld_status message_fail(const char *group, bool receives, int peer, int tag, colld_status status,
                          const char *cause);

/* Counts a failed call, sets colld_last_error to `allreduce #7 in group "train": CAUSE`, and returns
 * `status`. */
colld_status call_fail(const struct colld_group *group, const char *call, uint64_t number,
                       colld_status status, const char *cause);

/* Writes "rank 3 (pid 812 on node2)" for a member on this node. */
void member_describe(const struct colld_group *group, uint32_t member, char text[RANK_TEXT_BYTES]);
