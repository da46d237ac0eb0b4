/* Preloaded into daemons, to count their copies and registrations, UCX's included. */
#include "copy_counter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc's, and not interposed */
void *__memmove_chk(void *to, const void *from, size_t bytes, size_t room);
void *ibv_reg_mr(void *domain, void *address, size_t bytes, int access);
void *ibv_reg_mr_iova2(void *domain, void *address, size_t bytes, uint64_t iova, unsigned access);

static struct copy_counts early, *counts = &early;

__attribute__((constructor)) static void map_counts(void)
{
    counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED,
                  open(getenv("COPY_COUNTS") ?: "", O_RDWR | O_CLOEXEC), 0);
}

void *memmove(void *to, const void *from, size_t bytes)
{
    if (bytes >= 1024)
        counts->copied_bytes += bytes;
    return __memmove_chk(to, from, bytes, bytes);
}

void *memcpy(void *to, const void *from, size_t bytes)
{
    return memmove(to, from, bytes);
}

void *ibv_reg_mr_iova2(void *domain, void *address, size_t bytes, uint64_t iova, unsigned access)
{
    __typeof__(ibv_reg_mr_iova2) *real = dlsym(dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD), __func__);
    counts->registrations++;
    return real(domain, address, bytes, iova, access);
}

void *ibv_reg_mr(void *domain, void *address, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, address, bytes, (uintptr_t)address, (unsigned)access);
}
