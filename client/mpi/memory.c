/* MPI_Alloc_mem gives memory that the daemon can reach. */
#include <pthread.h>
#include <uthash.h>

#include "client/mpi/job.h"
#include "colld.h"

/* MPI_Free_mem must tell these from MPI's own. */
struct allocation {
    void *memory;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;

/* A hint may ask for an alignment or a kind of memory, and then MPI knows best. */
static bool has_hints(MPI_Info info)
{
    int keys = 0;
    return info != MPI_INFO_NULL && (PMPI_Info_get_nkeys(info, &keys) != MPI_SUCCESS || keys > 0);
}

static void *allocate(size_t bytes)
{
    CLEANUP(free) struct allocation *allocation = calloc(1, sizeof(*allocation));
    if (!allocation || !(allocation->memory = colld_alloc(bytes)))
        return NULL;

    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(allocations, memory, allocation);
    const bool added = allocation->hh.tbl;
    pthread_mutex_unlock(&lock);
    if (added)
        return TAKE(allocation)->memory;
    colld_free(allocation->memory);
    return NULL;
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    void *memory = job.offloads && size > 0 && baseptr && !has_hints(info) ? allocate((size_t)size) : NULL;
    if (!memory)
        return PMPI_Alloc_mem(size, info, baseptr);
    *(void **)baseptr = memory;
    return MPI_SUCCESS;
}

int MPI_Free_mem(void *base)
{
    CLEANUP(free) struct allocation *allocation = NULL;

    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(allocations, &base, allocation);
    if (allocation)
        HASH_DELETE(hh, allocations, allocation);
    pthread_mutex_unlock(&lock);

    if (!allocation)
        return PMPI_Free_mem(base);
    colld_free(base);
    return MPI_SUCCESS;
}
