/* The benchmark's calls, made through libcolld. */
#include <err.h>

#include "client/bench/backend.h"
#include "proto/base/base.h"

/* Defines backend_NAME. A collective and its persistent form differ only in their last argument. */
#define DEFINE_COLLECTIVE(name, ...) \
    void backend_##name(const struct call *call) \
    { \
        require((call->plan ? colld_prepare_##name(__VA_ARGS__, call->plan) \
                            : colld_##name(__VA_ARGS__, request_if(call->posted))) == COLLD_OK); \
    }

const char backend_name[] = "colld";

static colld_group *group;
static colld_request *request;

static void require(bool succeeded)
{
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", colld_last_error());
}

static colld_request **request_if(bool posted)
{
    return posted ? &request : NULL;
}

static void start_plan(const colld_plan *plan, bool posted)
{
    require(colld_start(plan, request_if(posted)) == COLLD_OK);
}

const struct plans *const backend_plans = &(const struct plans){start_plan, colld_plan_free};

const char *backend_join(struct world *world)
{
    if (colld_join_env(&group) != COLLD_OK)
        return colld_last_error();
    *world = (struct world){.rank = colld_rank(group), .size = colld_size(group)};
    return NULL;
}

void backend_leave(void)
{
    colld_leave(group);
}

void *backend_alloc(size_t bytes)
{
    void *memory = colld_alloc(bytes);
    require(memory != NULL);
    return memory;
}

void backend_free(void *memory)
{
    colld_free(memory);
}

bool backend_has_type(UNUSED colld_type type)
{
    return true;
}

bool backend_has_op(UNUSED colld_op op)
{
    return true;
}

DEFINE_COLLECTIVE(allgather, group, call->src, call->dst, call->count, call->type)
DEFINE_COLLECTIVE(allgatherv, group, call->src, call->count, call->dst, call->counts, call->offsets,
                  call->type)
DEFINE_COLLECTIVE(allreduce, group, call->src, call->dst, call->count, call->type, call->op)
DEFINE_COLLECTIVE(alltoall, group, call->src, call->dst, call->count, call->type)
DEFINE_COLLECTIVE(alltoallv, group, call->src, call->counts, call->offsets, call->dst, call->counts,
                  call->offsets, call->type)
DEFINE_COLLECTIVE(barrier, group)
DEFINE_COLLECTIVE(bcast, group, call->dst, call->count, call->type, call->root)
DEFINE_COLLECTIVE(exscan, group, call->src, call->dst, call->count, call->type, call->op)
DEFINE_COLLECTIVE(fanin, group, call->root)
DEFINE_COLLECTIVE(fanout, group, call->root)
DEFINE_COLLECTIVE(gather, group, call->src, call->dst, call->count, call->type, call->root)
DEFINE_COLLECTIVE(gatherv, group, call->src, call->count, call->dst, call->counts, call->offsets, call->type,
                  call->root)
DEFINE_COLLECTIVE(reduce, group, call->src, call->dst, call->count, call->type, call->op, call->root)
DEFINE_COLLECTIVE(reduce_scatter, group, call->src, call->dst, call->count, call->type, call->op)
DEFINE_COLLECTIVE(reduce_scatterv, group, call->src, call->dst, call->counts, call->type, call->op)
DEFINE_COLLECTIVE(scan, group, call->src, call->dst, call->count, call->type, call->op)
DEFINE_COLLECTIVE(scatter, group, call->src, call->dst, call->count, call->type, call->root)
DEFINE_COLLECTIVE(scatterv, group, call->src, call->counts, call->offsets, call->dst, call->count, call->type,
                  call->root)

void backend_wait(void)
{
    require(colld_wait(request, -1) == COLLD_OK);
}
