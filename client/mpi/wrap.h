/* How the shim takes MPI's functions over.
 *
 * It defines each under both its names, MPI_ and PMPI_. Fortran's bindings, profilers and MPI's own I/O
 * library call the second, and a collective must reach colld on all ranks or on none. So inside the shim,
 * MPI's own version of such a function is REAL(Name), and never PMPI_Name. */
#pragma once

#include <mpi.h>
#include <stddef.h>

#define SPREAD(...) __VA_ARGS__

/* Opens the definition of both names. */
#define WRAP(Name, ...) \
    int MPI_##Name(__VA_ARGS__) __attribute__((alias("PMPI_" #Name))); \
    int PMPI_##Name(__VA_ARGS__)

/* The definition that the dynamic linker would have found without the shim. */
#define NEXT(function) \
    ({ \
        static __typeof__(&(function)) _Atomic next; \
        __typeof__(&(function)) known = next; \
        known ? known : (next = (__typeof__(&(function)))wrap_find_in(NULL, #function)); \
    })

#define REAL(Name) NEXT(PMPI_##Name)

/* A function of `library`, which a program such as Python may have loaded out of the shim's sight, or with
 * NULL the next of that name. Ends the process if there is none. */
__attribute__((cold)) void *wrap_find_in(const char *library, const char *name);
