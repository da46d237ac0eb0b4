/* Takes a call from its arguments to the shared segment and, if it blocks, to its end. */
#pragma once

#include "client/lib/op/order.h"
#include "colld.h"

/* Both block if `request` is NULL. */
colld_status post(colld_group *group, const struct arguments *arguments, colld_request **request);
colld_status post_prepared(colld_group *group, const struct order *order, colld_request **request);
