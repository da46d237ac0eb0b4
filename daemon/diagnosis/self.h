/* This node's answer to a question about itself: its versions and clock, and its tracks in a trace. */
#pragma once

#include "daemon/status/status.h"

/* Sends the answer to `node`. The question has been checked, and came at the time `heard`. */
void self_describe(const struct status *status, uint32_t node, const Pb__Question *question, int64_t heard);
