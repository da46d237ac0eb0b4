/* This node's answer to a question about itself: its versions, its clock and, for a trace, its trace
 * entries. */
#pragma once

#include "daemon/status/status.h"

/* Sends the answer to `node`. The question must have passed query_message_accept. `heard` is when it
 * arrived. */
void self_describe(const struct status *status, uint32_t node, const Pb__Question *question, int64_t heard);
