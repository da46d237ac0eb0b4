/* The life of a request, and the sentences that it may end with. The caller holds the group's lock. */
#pragma once

#include "client/lib/group.h"

/* From the group's spares, so that a steady stream of calls allocates nothing. */
struct colld_request *request_new(struct colld_group *group);
void request_recycle(struct colld_request *request);

/* Takes a posted request off the unfinished list. `cause` is NULL for COLLD_OK. */
void request_finish(struct colld_request *request, colld_status status, const char *cause);

/* Gives a finished request's status, and its sentence to colld_last_error. */
colld_status request_report(struct colld_request *request);

/* Records `allreduce #7 in group "train": CAUSE`, and returns `status`. */
colld_status call_fail(const struct colld_group *group, unsigned collective, uint64_t number,
                       colld_status status, const char *cause);

/* "rank 3 (pid 812 on node2)" for a member of this board. */
void member_describe(const struct colld_group *group, uint32_t member, char text[RANK_TEXT_BYTES]);
