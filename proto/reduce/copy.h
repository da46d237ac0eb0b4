/* A copy whose destination will not be read again soon. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether it is quicker than memcpy on this CPU. */
bool copy_past_cache_pays(void);

/* Like memcpy, but does not fetch the destination into the cache just to overwrite it. */
void copy_past_cache(void *to, const void *from, size_t bytes);

/* Such copies are not ordered by a release until this has been called. */
void copy_past_cache_end(void);
