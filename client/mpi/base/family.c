/* Detects a program that uses the wrong MPI for this build of the shim. */
#include "client/mpi/base/family.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "client/mpi/base/mode.h"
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

static bool uses_other_family(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (is_of_other_family(map->l_name))
            return true;
    return false;
}

void family_check(void)
{
    if (!uses_other_family())
        return;
    fprintf(stderr, "colld: error: %s uses %s, but this shim is for %s; use libcolld-mpi-%s.so\n",
            program_invocation_short_name, other->name, own->name, other->suffix);
    _exit(EXIT_FAILURE);
}

/* Starts the program again with the shim taken out of LD_PRELOAD. Returns if it is not there. */
static void run_without_shim(char **arguments)
{
    CLEANUP(free) char *list = strdup(getenv("LD_PRELOAD") ?: "");
    char *shim = list ? strstr(list, "libcolld-mpi-") : NULL;
    CLEANUP(free) char *program = realpath("/proc/self/exe", NULL);
    if (!shim || !program)
        return;

    const char *rest = shim + strcspn(shim, " :");
    while (shim > list && !strchr(" :", shim[-1]))
        shim--;
    memmove(shim, rest, strlen(rest) + 1);
    if (setenv("LD_PRELOAD", list, true) == 0)
        execv(program, arguments);
}

/* A Fortran program of the other family may crash before MPI_Init. A site that watches every job must not end
 * such a program, and none of its own code has run yet. */
__attribute__((constructor)) static void check_at_load(UNUSED int count, char **arguments)
{
    if (mode_of_environment() != MODE_OFFLOAD && !variable_is_set("COLLD_REQUIRE") && uses_other_family())
        run_without_shim(arguments);
    family_check();
}
