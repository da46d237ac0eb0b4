/* Non-temporal copies, for a destination that will not be read again soon. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns true if non-temporal stores are faster than memcpy on this CPU. */
bool copy_nontemporal_is_faster(void);

/* Like memcpy, but does not fetch the destination into the cache just to overwrite it. */
void copy_nontemporal(void *to, const void *from, size_t bytes);

/* Fences earlier non-temporal copies. A release store does not order them without this. */
void copy_nontemporal_fence(void);

/* Prefetches what lies a page after these bytes. The hardware's own prefetching stops at each page's end. */
static inline void prefetch_ahead(const void *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 64)
        __builtin_prefetch((const char *)start + at + 4096);
}
