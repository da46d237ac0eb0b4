/* All that the benchmark asks of a collective library, so that colld and its rivals are timed by the same
 * code. A function that fails says why and ends the process with status 1. */
#pragma once

#include <stdbool.h>

#include "client/include/colld.h"

struct world {
    int rank, size;
};

struct call {
    void *src, *dst; /* equal for a call in place */
    size_t count;
    colld_type type;
    colld_op op;
    int root;
    bool posted; /* returns at once, and is finished by backend_wait; one at a time */
};

extern const char backend_name[];

struct world backend_join(void);
void backend_leave(void);

/* The memory that the library likes best. */
void *backend_alloc(size_t bytes);
void backend_free(void *memory);

bool backend_has_type(colld_type type);
bool backend_has_op(colld_op op);

void backend_allreduce(const struct call *call);
void backend_barrier(const struct call *call);
void backend_bcast(const struct call *call); /* uses `dst` alone */
void backend_wait(void);
