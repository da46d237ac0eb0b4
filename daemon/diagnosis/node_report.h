/* This node's answer to a question about groups. */
#pragma once

#include "daemon/diagnosis/history.h"
#include "daemon/status/status.h"

/* Sends the answer to `node`, and carries out an abort. The question has been checked. */
void node_report_send(struct status *status, struct archive *archive, uint32_t node,
                      const Pb__Question *question);
