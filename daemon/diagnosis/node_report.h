/* This node's answer to a question about groups. */
#pragma once

#include "daemon/diagnosis/history.h"
#include "daemon/status/status.h"

/* Sends `node` a snapshot of each group that matches the question. For an abort, also aborts those groups.
 * The question must have passed query_message_accept. */
void node_report_send(struct status *status, struct history *history, uint32_t node,
                      const Pb__Question *question);
