/* This node's answer to a question. */
#pragma once

#include "daemon/diagnosis/archive.h"

/* Sends the answer to `node`, and carries out an abort. The question has been checked, and came at
 * the time `heard`. */
void testimony_give(struct daemon *daemon, struct archive *archive, uint32_t node,
                    const Pb__Question *question, int64_t heard);
