/* What groups have done between two inquiries. */
#pragma once

#include "proto/base/base.h"
#include "proto/control.pb-c.h"

/* A row for each group of `now` that has not ended, busiest first. One that `before` lacks is averaged over
 * its whole age. `before` may be NULL. The rows point into `now`, and the caller frees them. */
Pb__Activity *activities_between(const Pb__Findings *before, const Pb__Findings *now, double seconds,
                                 size_t *count);
