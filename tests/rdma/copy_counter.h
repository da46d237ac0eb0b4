/* What copy_counter.c counts, in the file that $COPY_COUNTS names. */
#pragma once

#include <stdint.h>

struct copy_counts {
    _Atomic uint64_t copied_bytes; /* by memcpy and memmove, in calls of 1 KiB or more */
    _Atomic uint64_t registrations; /* with libibverbs */
};
