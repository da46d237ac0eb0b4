/* Reports a usage error once for the whole job. */
#pragma once

#include "proto/base/base.h"

#define EXIT_USAGE 2

/* Joins the job, prints the message on rank 0, and exits with EXIT_USAGE. If the join fails, every rank
 * prints it. Call it only before backend_join. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1);
