/* The benchmark's calls, made through libcolld. */
#include "client/bench/backend.h"

#include <err.h>

#include "proto/base/base.h"

const char backend_name[] = "colld";

static colld_group *group;
static colld_request *request;

static void require(bool succeeded)
{
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", colld_last_error());
}

static colld_request **request_for(const struct call *call)
{
    return call->posted ? &request : NULL;
}

struct world backend_join(void)
{
    require(colld_join_env(&group) == COLLD_OK);
    return (struct world){.rank = colld_rank(group), .size = colld_size(group)};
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

void backend_allreduce(const struct call *call)
{
    require(colld_allreduce(group, call->src, call->dst, call->count, call->type, call->op,
                            request_for(call)) == COLLD_OK);
}

void backend_barrier(const struct call *call)
{
    require(colld_barrier(group, request_for(call)) == COLLD_OK);
}

void backend_bcast(const struct call *call)
{
    require(colld_bcast(group, call->dst, call->count, call->type, call->root, request_for(call)) ==
            COLLD_OK);
}

void backend_wait(void)
{
    require(colld_wait(request, -1) == COLLD_OK);
}
