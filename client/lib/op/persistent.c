/* Persistent collectives. */
#include "client/lib/op/persistent.h"

#include "client/lib/op/group.h"
#include "client/lib/op/submit.h"

struct colld_plan {
    struct colld_group *group;
    struct coll_args args;
    struct extent table[];
};

colld_status plan_new(colld_group *group, const struct user_args *user_args, colld_plan **out)
{
    if (!out)
        return fail(COLLD_ERR_ARGUMENT, "preparing a call needs somewhere to put the plan, not NULL");
    const colld_status status = group_lock_exclusive(group);
    if (status != COLLD_OK)
        return status;

    const uint32_t size = group->shm.header.size;
    const size_t extents = collectives[user_args->collective].varied ? (size_t)SIDES * size : 0;
    struct colld_plan *plan = malloc(sizeof(*plan) + extents * sizeof(*plan->table));
    if (plan) {
        plan->group = group;
        coll_args_make(&plan->args, user_args, group->rank, size, plan->table);
        group->references++;
        *out = plan;
    }
    group_unlock(group);
    return plan ? COLLD_OK : fail_for_memory();
}

colld_status colld_start(const colld_plan *plan, colld_request **request)
{
    return plan ? submit_prepared(plan->group, &plan->args, request)
                : fail(COLLD_ERR_ARGUMENT, "the plan is NULL");
}

void colld_plan_free(colld_plan *plan)
{
    if (plan && group_lock_exclusive(plan->group) == COLLD_OK)
        group_unlock_and_put(plan->group);
    free(plan);
}
