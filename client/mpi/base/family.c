/* Detects a program that uses the wrong MPI for this build of the shim. */
#include "client/mpi/base/family.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/base.h"

struct family {
    const char *name, *suffix;
    const char *mark; /* a symbol that only its library has */
};

static const struct family open_mpi = {"Open MPI", "openmpi", "ompi_mpi_comm_world"},
                           mpich = {"MPICH", "mpich", "MPIR_Dup_fn"};

#ifdef OPEN_MPI
static const struct family *const own = &open_mpi, *const other = &mpich;
#else
static const struct family *const own = &mpich, *const other = &open_mpi;
#endif

static bool is_of_other_family(const char *path)
{
    void *library = strstr(path, "/libmpi") ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    const bool marked = library && dlsym(library, other->mark);
    if (library)
        dlclose(library);
    return marked;
}

/* Runs at load time, since a Fortran program of the other family may crash before MPI_Init. MPI_Init
 * checks again, since Python loads its MPI later. */
__attribute__((constructor)) void family_check(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (is_of_other_family(map->l_name)) {
            fprintf(stderr, "colld: error: %s uses %s, but this shim is for %s; use libcolld-mpi-%s.so\n",
                    program_invocation_short_name, other->name, own->name, other->suffix);
            _exit(EXIT_FAILURE);
        }
    }
}
