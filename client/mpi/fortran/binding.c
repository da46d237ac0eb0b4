/* What Open MPI's Fortran functions share. */
#include "client/mpi/fortran/binding.h"

#include <dlfcn.h>
#include <stdio.h>

#define LIBRARY "libmpi_mpifh.so.40"

/* Common blocks, whose addresses are the constants. */
extern char mpi_fortran_in_place_[], mpi_fortran_bottom_[];

/* By its library, which a program such as Python loads out of the shim's sight. */
void *binding_find(const char *name)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "colld: error: cannot find Open MPI's Fortran functions: %s\n", dlerror());
        abort();
    }
    return function;
}

const void *binding_address(const void *buffer)
{
    return buffer == mpi_fortran_in_place_ ? MPI_IN_PLACE
           : buffer == mpi_fortran_bottom_ ? MPI_BOTTOM
                                           : buffer;
}
