/* The life of a request, and the sentences that it may end with. The caller holds the group's lock. */
#pragma once

#include "client/lib/op/group.h"

/* Takes a posted request off the unfinished list. `cause` is NULL for COLLD_OK. */
void request_finish(struct colld_request *request, colld_status status, const char *cause);

/* Releases a finished request. Returns its status, and gives its sentence to colld_last_error. */
colld_status request_collect(struct colld_request *request);

/* Records `allreduce #7 in group "train": CAUSE`, and returns `status`. */
colld_status call_fail(const struct colld_group *group, const char *call, uint64_t number,
                       colld_status status, const char *cause);

/* "rank 3 (pid 812 on node2)" for a member of this shared segment. */
void member_describe(const struct colld_group *group, uint32_t member, char text[RANK_TEXT_BYTES]);
