/* Persistent collectives: the arguments are validated once and posted many times. */
#pragma once

#include "client/lib/op/coll_args.h"
#include "colld.h"

/* Makes a plan, which holds a reference to the group until colld_plan_free. Takes the group's lock.
 * Invalid arguments are reported when the plan is started. */
colld_status plan_new(colld_group *group, const struct user_args *user_args, colld_plan **out);
