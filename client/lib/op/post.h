/* Submits a call: validates it, posts it in the shared segment and, if it is blocking, waits for it. */
#pragma once

#include "client/lib/op/order.h"
#include "colld.h"

/* Posts a call, taking the group's lock. If `request` is NULL, blocks and returns the call's status.
 * Otherwise sets `*request` on success, and the caller must pass it to colld_wait. */
colld_status post(colld_group *group, const struct arguments *arguments, colld_request **request);

/* Like post, for arguments that order_make has already converted. Copies `order`. */
colld_status post_prepared(colld_group *group, const struct order *order, colld_request **request);
