/* Preloaded into MPICH's ranks, to work around two problems that they have with or without the shim. */
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <ucp/api/ucp.h>

/* The ranks spin, so they are very slow when they outnumber the cores. */
unsigned ucp_worker_progress(ucp_worker_h worker)
{
    static __typeof__(ucp_worker_progress) *_Atomic progress;
    if (!progress)
        progress = dlsym(RTLD_NEXT, "ucp_worker_progress");

    const unsigned events = progress(worker);
    if (!events)
        sched_yield();
    return events;
}

/* Over TCP, a rank of MPICH 4.0 can wait for ever in MPI_Finalize for the reply to a disconnect, because a
 * peer that has had its own reply stops listening. */
ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep)
{
    (void)ep;
    return NULL;
}
