/* Computes each group's rates between two inquiries, for "collctl top". */
#pragma once

#include "proto/base/base.h"
#include "proto/control.pb-c.h"

/* Returns an array with a row for each live group in `now`, busiest first, and sets `*count`. A group that
 * `before` lacks is averaged over its whole age. `before` may be NULL, and is sorted in place. The rows
 * point into `now`. The caller frees the array. */
Pb__Activity *activities_between(const Pb__Findings *before, const Pb__Findings *now, double seconds,
                                 size_t *count);
