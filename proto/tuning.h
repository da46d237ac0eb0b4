/* The bounds of a rule in tuning.proto. */
#pragma once

#include "proto/base/base.h"

#define RADIX_MAX 16
#define DEPTH_MAX 8
#define SEGMENT_BYTES_MIN (64 * KIB)
#define SEGMENT_BYTES_MAX (16 * MIB)
