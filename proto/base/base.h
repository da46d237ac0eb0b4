/* The few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <sys/param.h> /* MIN, MAX, howmany and roundup */
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort wants it */
#define UNUSED __attribute__((unused))
#define PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* `CLEANUP(thing_free) struct thing *thing` frees it at the end of the scope, unless TAKE moves it out. */
#define CLEANUP(destructor) __attribute__((cleanup(destructor##_cleanup)))
#define DEFINE_CLEANUP(type, destructor) \
    UNUSED static inline void destructor##_cleanup(__typeof__(type) *variable) \
    { \
        if (*variable) \
            destructor(*variable); \
    }
#define TAKE(variable) \
    ({ \
        __typeof__(variable) taken = (variable); \
        (variable) = NULL; \
        taken; \
    })

static inline void free_cleanup(void *variable)
{
    free(*(void **)variable);
}

static inline void close_cleanup(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline int take_fd(int *fd)
{
    const int taken = *fd;
    *fd = -1;
    return taken;
}
