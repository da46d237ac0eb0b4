/* Which algorithm runs a call. Every node must choose alike, so the choice follows only from the agreed
 * signature and from the tuning that the group was given when it formed. */
#pragma once

#include "daemon/algorithms/schedule.h"
#include "peer.pb-c.h"
#include "proto/board/signature.h"

#define DEPTH_MAX 4

/* The home calls this once for a group. */
Pb__Tuning tuning_choose(uint32_t nodes);
bool tuning_is_valid(const Pb__Tuning *tuning);

/* For a call that is too large to ride in the agreement. */
algorithm *algorithm_choose(const struct signature *signature);
