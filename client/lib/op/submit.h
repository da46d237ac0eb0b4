/* Submits a call: validates it, posts it in the shared segment and, if it is blocking, waits for it. */
#pragma once

#include "client/lib/op/coll_args.h"
#include "colld.h"

/* Posts a call, taking the group's lock. If `request` is NULL, blocks and returns the call's status.
 * Otherwise sets `*request` on success, and the caller must pass it to colld_wait. `caller` is the
 * return address in the program, or NULL. */
colld_status submit(colld_group *group, const struct user_args *user_args, const void *caller,
                    colld_request **request);

/* Like submit with a request. If `attended`, some thread will wait for the call until it has finished. The
 * caller has done staging_survey, and `residence` is its answer. */
colld_status submit_request(colld_group *group, const struct user_args *user_args, bool attended,
                            enum residence residence, colld_request **request);

/* Like submit, for arguments that coll_args_make has already converted. Copies `args`. */
colld_status submit_prepared(colld_group *group, const struct coll_args *args, colld_request **request);
