/* Interposes the shim on MPI's functions.
 *
 * The shim defines each function under both its MPI_ and its PMPI_ name. Fortran bindings, profilers and
 * MPI's own I/O library call the PMPI_ name, and a collective must reach colld on all ranks or on none. So
 * inside the shim, call MPI's own version of a wrapped function as REAL(Name), never as PMPI_Name. */
#pragma once

#include <mpi.h>
#include <stddef.h>

#include "client/mpi/base/activity.h"

#define SPREAD(...) __VA_ARGS__

/* Evaluates `search` on first use, and caches the function pointer that it gives. */
#define CACHED(function, search) \
    ({ \
        static __typeof__(&(function)) _Atomic cached; \
        __typeof__(&(function)) known = cached; \
        if (!known) \
            cached = known = (__typeof__(&(function)))(search); \
        known; \
    })

#define REAL_NAMED(name) CACHED(P##name, wrap_find_in(NULL, "P" #name))
#define REAL(Name) REAL_NAMED(MPI_##Name)

/* Defines MPI_Name, and begins the definition of PMPI_Name, which does the work. If a profiler is loaded
 * after the shim, MPI_Name calls the profiler, which calls PMPI_Name. */
#define WRAP(Name, parameters, arguments) WRAP_NAMED(MPI_##Name, parameters, arguments)
#define WRAP_NAMED(name, parameters, arguments) \
    int name parameters \
    { \
        call_site_set(&activity_thread()->site, __builtin_return_address(0)); \
        return CACHED(P##name, wrap_find_profiler("P" #name) ?: (void *)P##name)(SPREAD arguments); \
    } \
    int P##name parameters

/* Given a PMPI_ name, returns the matching MPI_ function of a later library that calls that PMPI_ name, or
 * NULL if there is none. */
__attribute__((cold)) void *wrap_find_profiler(const char *name);

/* Looks a function up in `library`, which a program such as Python may have loaded with RTLD_LOCAL. If
 * `library` is NULL, uses RTLD_NEXT. Aborts if there is no such function. */
__attribute__((cold)) void *wrap_find_in(const char *library, const char *name);

/* Returns true if the library that has `function` links to a symbol or a library of this name. */
__attribute__((cold)) bool wrap_links_to(const void *function, const char *name);

/* Wraps a function so that it also evaluates `effect` after each success. */
#define ON_SUCCESS(Name, parameters, arguments, effect) \
    WRAP(Name, parameters, arguments) \
    { \
        const int code = REAL(Name)(SPREAD arguments); \
        if (code == MPI_SUCCESS) \
            (void)(effect); \
        return code; \
    }
