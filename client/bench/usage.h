/* Refuses a command line once for the whole job. */
#pragma once

#include "proto/base/base.h"

#define EXIT_USAGE 2

/* For use before the join. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1);
