/* How the shim takes MPI's functions over.
 *
 * It defines each under both its names, MPI_ and PMPI_. Fortran's bindings, profilers and MPI's own I/O
 * library call the second, and a collective must reach colld on all ranks or on none. So inside the shim,
 * MPI's own version of such a function is REAL(Name), and never PMPI_Name. */
#pragma once

#include <mpi.h>
#include <stddef.h>

#define SPREAD(...) __VA_ARGS__

/* The result of `search`, which is made only once. */
#define CACHED(function, search) \
    ({ \
        static __typeof__(&(function)) _Atomic cached; \
        __typeof__(&(function)) known = cached; \
        if (!known) \
            cached = known = (__typeof__(&(function)))(search); \
        known; \
    })

#define REAL(Name) CACHED(PMPI_##Name, wrap_find_in(NULL, "PMPI_" #Name))

/* Defines the MPI_ name, and opens the definition of the PMPI_ name, which does the work. A profiler that
 * comes after the shim gets the call in between. */
#define WRAP(Name, parameters, arguments) \
    int MPI_##Name parameters \
    { \
        return CACHED(PMPI_##Name, \
                      wrap_find_profiler("PMPI_" #Name) ?: (void *)PMPI_##Name)(SPREAD arguments); \
    } \
    int PMPI_##Name parameters

/* Takes a PMPI_ name. Returns the MPI_ function of a later library that will call the shim's back under that
 * name, or NULL. */
__attribute__((cold)) void *wrap_find_profiler(const char *name);

/* A function of `library`, which a program such as Python may have loaded out of the shim's sight, or with
 * NULL the next of that name. Ends the process if there is none. */
__attribute__((cold)) void *wrap_find_in(const char *library, const char *name);
