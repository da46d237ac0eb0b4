/* The benchmark's calls, made through libcolld. */
#include <err.h>

#include "client/bench/backend.h"
#include "proto/base/base.h"

/* A collective and its persistent form differ only in their last argument. */
#define MAKE(call, name, ...) \
    require(((call)->plan ? colld_prepare_##name(__VA_ARGS__, (call)->plan) \
                          : colld_##name(__VA_ARGS__, request_if((call)->posted))) == COLLD_OK)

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

void backend_allgather(const struct call *call)
{
    MAKE(call, allgather, group, call->src, call->dst, call->count, call->type);
}

void backend_allgatherv(const struct call *call)
{
    MAKE(call, allgatherv, group, call->src, call->count, call->dst, call->counts, call->offsets, call->type);
}

void backend_allreduce(const struct call *call)
{
    MAKE(call, allreduce, group, call->src, call->dst, call->count, call->type, call->op);
}

void backend_alltoall(const struct call *call)
{
    MAKE(call, alltoall, group, call->src, call->dst, call->count, call->type);
}

void backend_alltoallv(const struct call *call)
{
    MAKE(call, alltoallv, group, call->src, call->counts, call->offsets, call->dst, call->counts,
         call->offsets, call->type);
}

void backend_barrier(const struct call *call)
{
    MAKE(call, barrier, group);
}

void backend_bcast(const struct call *call)
{
    MAKE(call, bcast, group, call->dst, call->count, call->type, call->root);
}

void backend_exscan(const struct call *call)
{
    MAKE(call, exscan, group, call->src, call->dst, call->count, call->type, call->op);
}

void backend_fanin(const struct call *call)
{
    MAKE(call, fanin, group, call->root);
}

void backend_fanout(const struct call *call)
{
    MAKE(call, fanout, group, call->root);
}

void backend_gather(const struct call *call)
{
    MAKE(call, gather, group, call->src, call->dst, call->count, call->type, call->root);
}

void backend_gatherv(const struct call *call)
{
    MAKE(call, gatherv, group, call->src, call->count, call->dst, call->counts, call->offsets, call->type,
         call->root);
}

void backend_reduce(const struct call *call)
{
    MAKE(call, reduce, group, call->src, call->dst, call->count, call->type, call->op, call->root);
}

void backend_reduce_scatter(const struct call *call)
{
    MAKE(call, reduce_scatter, group, call->src, call->dst, call->count, call->type, call->op);
}

void backend_reduce_scatterv(const struct call *call)
{
    MAKE(call, reduce_scatterv, group, call->src, call->dst, call->counts, call->type, call->op);
}

void backend_scan(const struct call *call)
{
    MAKE(call, scan, group, call->src, call->dst, call->count, call->type, call->op);
}

void backend_scatter(const struct call *call)
{
    MAKE(call, scatter, group, call->src, call->dst, call->count, call->type, call->root);
}

void backend_scatterv(const struct call *call)
{
    MAKE(call, scatterv, group, call->src, call->counts, call->offsets, call->dst, call->count, call->type,
         call->root);
}

void backend_wait(void)
{
    require(colld_wait(request, -1) == COLLD_OK);
}
