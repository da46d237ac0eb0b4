/* All that the benchmark asks of a collective library, so that colld and its rivals are timed by the same
 * code. A function that fails says why and ends the process with status 1. */
#pragma once

#include <stdbool.h>

#include "client/include/colld.h"

struct world {
    int rank, size;
};

struct call {
    void *src, *dst; /* one may be COLLD_IN_PLACE */
    size_t count; /* of this rank's block */
    const size_t *counts, *offsets; /* of every block; an alltoallv has the same on both sides */
    colld_type type;
    colld_op op;
    int root;
    bool posted; /* returns at once, and is finished by backend_wait; one at a time */
    colld_plan **plan; /* unless NULL, the call is only prepared, as this */
};

struct plans {
    void (*start)(const colld_plan *plan, bool posted);
    void (*free)(colld_plan *plan);
};

extern const char backend_name[];
extern const struct plans *const backend_plans; /* NULL without persistent calls */

/* Returns NULL, or why it failed. */
const char *backend_join(struct world *world);
void backend_leave(void);

/* The memory that the library likes best. */
void *backend_alloc(size_t bytes);
void backend_free(void *memory);

bool backend_has_type(colld_type type);
bool backend_has_op(colld_op op);

void backend_allgather(const struct call *call);
void backend_allgatherv(const struct call *call);
void backend_allreduce(const struct call *call);
void backend_alltoall(const struct call *call);
void backend_alltoallv(const struct call *call);
void backend_barrier(const struct call *call);
void backend_bcast(const struct call *call);
void backend_exscan(const struct call *call);
void backend_fanin(const struct call *call);
void backend_fanout(const struct call *call);
void backend_gather(const struct call *call);
void backend_gatherv(const struct call *call);
void backend_reduce(const struct call *call);
void backend_reduce_scatter(const struct call *call);
void backend_reduce_scatterv(const struct call *call);
void backend_scan(const struct call *call);
void backend_scatter(const struct call *call);
void backend_scatterv(const struct call *call);

void backend_wait(void);
