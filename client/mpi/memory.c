/* Makes MPI_Alloc_mem return memory that is shared with the daemon.
 *
 * A forked child would share that memory too, where the program expects a private copy. So it is copied
 * before each fork, and the child maps the copy over the original. TOTAL_BYTES_MAX bounds the time and
 * memory that this adds to a fork. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <uthash.h>

#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "colld.h"

/* A smaller block is copied in less time than its pages would take to set up. */
#define BLOCK_BYTES_MIN (16 * KIB)
#define TOTAL_BYTES_MAX (256 * MIB)

struct allocation {
    void *memory; /* whole pages, within `block` */
    UT_hash_handle hh;
    size_t bytes;
    void *block;
    void *copy; /* mapped in advance, since a fork handler cannot fail; NULL in a child */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static size_t total_bytes;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (const struct allocation *each = allocations; each; each = each->hh.next)
        if (each->copy)
            memcpy(each->copy, each->memory, each->bytes);
}

static void after_fork_in_parent(void)
{
    for (const struct allocation *each = allocations; each; each = each->hh.next)
        if (each->copy)
            madvise(each->copy, each->bytes, MADV_DONTNEED);
    pthread_mutex_unlock(&lock);
}

/* Aborts on failure, since a child that kept sharing would corrupt its parent. Uses the raw system call
 * because UCX, under MPI, replaces libc's mremap with one that ignores the new address. */
static void after_fork_in_child(void)
{
    for (struct allocation *each = allocations; each; each = each->hh.next)
        if (each->copy && syscall(SYS_mremap, TAKE(each->copy), each->bytes, each->bytes,
                                  MREMAP_MAYMOVE | MREMAP_FIXED, each->memory) == -1)
            abort();
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void allocation_free(struct allocation *allocation)
{
    if (allocation->copy)
        munmap(allocation->copy, allocation->bytes);
    colld_free(allocation->block);
    free(allocation);
}
DEFINE_CLEANUP(struct allocation *, allocation_free)

static struct allocation *allocation_new(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    CLEANUP(allocation_free) struct allocation *allocation = calloc(1, sizeof(*allocation));
    if (!allocation)
        return NULL;

    allocation->bytes = roundup(bytes, page);
    allocation->block = colld_alloc(allocation->bytes + page);
    if (!allocation->block)
        return NULL;
    allocation->memory = (char *)allocation->block + (page - (uintptr_t)allocation->block % page) % page;

    void *copy = mmap(NULL, allocation->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    allocation->copy = copy;
    return TAKE(allocation);
}

/* NULL if MPI is to allocate it. */
static void *allocate(size_t bytes)
{
    CLEANUP(allocation_free)
    struct allocation *allocation =
        bytes >= BLOCK_BYTES_MIN && bytes <= TOTAL_BYTES_MAX ? allocation_new(bytes) : NULL;
    if (!allocation)
        return NULL;

    pthread_mutex_lock(&lock);
    if (total_bytes + allocation->bytes <= TOTAL_BYTES_MAX)
        HASH_ADD_PTR(allocations, memory, allocation);
    const bool added = allocation->hh.tbl;
    total_bytes += added ? allocation->bytes : 0;
    pthread_mutex_unlock(&lock);
    return added ? TAKE(allocation)->memory : NULL;
}

/* A hint may ask for an alignment or a kind of memory, so such a request is left to MPI. */
static bool has_hints(MPI_Info info)
{
    int keys = 0;
    return info != MPI_INFO_NULL && (PMPI_Info_get_nkeys(info, &keys) != MPI_SUCCESS || keys > 0);
}

WRAP(Alloc_mem, (MPI_Aint size, MPI_Info info, void *baseptr), (size, info, baseptr))
{
    void *memory = job.offloads && size > 0 && baseptr && !has_hints(info) ? allocate((size_t)size) : NULL;
    if (!memory)
        return REAL(Alloc_mem)(size, info, baseptr);
    *(void **)baseptr = memory;
    return MPI_SUCCESS;
}

WRAP(Free_mem, (void *base), (base))
{
    CLEANUP(allocation_free) struct allocation *allocation = NULL;

    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(allocations, &base, allocation);
    if (allocation) {
        HASH_DELETE(hh, allocations, allocation);
        total_bytes -= allocation->bytes;
    }
    pthread_mutex_unlock(&lock);
    return allocation ? MPI_SUCCESS : REAL(Free_mem)(base);
}
