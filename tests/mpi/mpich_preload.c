/* Preloaded into MPICH's ranks, against two habits that they have with the shim or without. */
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <ucp/api/ucp.h>

/* They spin, and so crawl where they outnumber the cores. */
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

/* Over TCP, a rank of MPICH 4.0 can wait for ever in MPI_Finalize for the answer to this, since a peer that
 * has had its own stops listening. */
ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep)
{
    (void)ep;
    return NULL;
}
