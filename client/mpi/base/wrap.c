/* Interposes the shim on MPI's functions. */
#include "client/mpi/base/wrap.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *wrap_find_in(const char *library, const char *name)
{
    void *function = dlsym(library ? dlopen(library, RTLD_LAZY) : RTLD_NEXT, name);
    if (!function) {
        fprintf(stderr, "colld: error: this MPI has no %s; use a shim that was built for it\n", name);
        abort();
    }
    return function;
}

bool wrap_links_to(const void *function, const char *name)
{
    const char *strings = NULL;
    size_t bytes = 0;
    struct link_map *library;

    if (!dladdr1(function, &(Dl_info){0}, (void **)&library, RTLD_DL_LINKMAP))
        return false;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            strings = (const char *)entry->d_un.d_ptr; /* NOLINT(performance-no-int-to-ptr) */
        else if (entry->d_tag == DT_STRSZ)
            bytes = entry->d_un.d_val;
    }
    return strings && memmem(strings, bytes, name, strlen(name) + 1);
}

/* A tool that forwards its calls with dlsym would bypass the shim, so such a tool is skipped. */
void *wrap_find_profiler(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name + strlen("P"));
    return next && next != dlsym(RTLD_NEXT, name) && wrap_links_to(next, name) ? next : NULL;
}
