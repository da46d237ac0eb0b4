/* How the shim takes MPI's functions over. */
#include "client/mpi/wrap.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *wrap_find_in(const char *library, const char *name)
{
    void *function = dlsym(library ? dlopen(library, RTLD_LAZY) : RTLD_NEXT, name);
    if (!function) {
        fprintf(stderr, "colld: error: this MPI has no %s; use a shim that was built for it\n", name);
        abort();
    }
    return function;
}
