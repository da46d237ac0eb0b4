/* Persistent collectives.
 *
 * The program holds MPI's own request, which is never started if the collective is offloaded. Each start then
 * posts an ordinary non-blocking call, whose request takes the place of the program's during a wait or a
 * test.
 *
 * Ranks may start their persistent requests in different orders, and colld matches a group's calls in order.
 * So each request has a group of its own. */
#pragma once

#include "client/mpi/base/call.h"

/* Call this before MPI's MPI_Allreduce_init, or one of its kin. */
void persistent_begin(const struct call *call);

/* Call this after it, with the `code` that it returned. Collective. Returns the code for the program. */
int persistent_adopt(const struct call *call, int code, const MPI_Request *request);

/* Forgets a request that is about to be freed. Returns false if it is not that of a persistent collective. */
bool persistent_free(MPI_Request request);

/* Returns the request that stands for `request` now, which may be that one itself or MPI_REQUEST_NULL. */
MPI_Request persistent_current(MPI_Request request);

/* The offloaded requests that have been replaced in an array. */
struct substitutes {
    struct persistent *first;
};

/* Replaces each request by persistent_current, until the result is cleaned up. Accepts NULL. */
struct substitutes persistent_substitute(int count, MPI_Request *requests);

/* Puts the program's requests back. Those whose substitutes MPI has completed become inactive. */
void substitutes_cleanup(const struct substitutes *substitutes);
