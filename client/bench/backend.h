/* The interface between the benchmark and a collective library, so that colld and MPI are timed by the
 * same code. Except for backend_join, a function that fails prints the reason and ends the process. */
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
    colld_plan **plan; /* if not NULL, the call is only prepared, and its plan is stored here */
};

struct plans {
    void (*start)(const colld_plan *plan, bool posted);
    void (*free)(colld_plan *plan);
};

extern const char backend_name[];
extern const struct plans *const backend_plans; /* NULL without persistent calls */

/* Joins the job, and fills in `world`. Returns NULL, or an error message. */
const char *backend_join(struct world *world);

/* Leaves the job. */
void backend_leave(void);

/* Allocates the kind of memory that is fastest with this library. */
void *backend_alloc(size_t bytes);

/* Frees memory from backend_alloc. */
void backend_free(void *memory);

/* Returns true if the library supports this type. */
bool backend_has_type(colld_type type);

/* Returns true if the library supports this op. */
bool backend_has_op(colld_op op);

/* The collectives. Each runs, posts or prepares `call`, as its `posted` and `plan` fields say.
 * backend_NAME means what colld_NAME in colld.h means, and reads only the fields for that function's
 * parameters. backend_bcast takes its buffer from `dst`. The table in collectives.c has each one's traits. */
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

/* Waits for the posted call to finish. */
void backend_wait(void);
