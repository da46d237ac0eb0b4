/* Where in its program a process last made a call. */
#include "proto/shm/call_site.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct search {
    uint64_t address;
    struct site_file file;
    char *path;
};

static char program[SITE_PATH_BYTES];

static void find_program(void)
{
    UNUSED const ssize_t length = readlink("/proc/self/exe", program, sizeof(program) - 1);
}

static int visit_file(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct search *search = context;

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        const struct site_file file = {info->dlpi_addr + segment->p_vaddr, segment->p_memsz, info->dlpi_addr};
        if (segment->p_type == PT_LOAD && search->address - file.start < file.bytes) {
            search->file = file;
            snprintf(search->path, SITE_PATH_BYTES, "%s", *info->dlpi_name ? info->dlpi_name : program);
            return true;
        }
    }
    return false;
}

/* Code that is in no file, as from a JIT compiler, gets an entry with no path. It is then not searched for
 * again. */
void call_site_add_file(struct call_site *site, uint64_t address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const size_t index = site->files_added++ % SITE_FILES;
    struct search search = {address, {address - address % MIB, MIB, 0}, site->paths[index]};

    pthread_once(&once, find_program);
    search.path[0] = '\0';
    dl_iterate_phdr(visit_file, &search);
    site->files[index] = search.file;
}

/* A return address is that of the instruction after the call. */
uint64_t call_site_read(const struct call_site *site, char path[SITE_PATH_BYTES])
{
    const uint64_t address = atomic_load_explicit(&site->address, memory_order_acquire);
    const size_t index = call_site_find_file(site, address);
    if (index == SITE_FILES)
        return 0;

    memcpy(path, site->paths[index], SITE_PATH_BYTES);
    path[SITE_PATH_BYTES - 1] = '\0';
    return *path == '/' ? address - 1 - site->files[index].load_bias : 0;
}
